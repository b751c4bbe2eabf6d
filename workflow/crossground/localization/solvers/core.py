"""The core of a problem: the choices that lose little, as an integer program for HiGHS."""

from itertools import count
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from crossground.localization.solvers.relaxation import Losses
from crossground.runtime.progress import progress

GAP_COST = 1000.0  # costs are scaled to this, well above HiGHS's absolute tolerances
# Cuts, presolve, strong branching and heuristics cost these programs far more than they save.
OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "presolve": "off",
    "mip_rel_gap": 0.0,
    "mip_pscost_minreliable": 0,
    "mip_pool_soft_limit": 1,
    "mip_lp_age_limit": 0,
    "mip_allow_cut_separation_at_nodes": False,
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "objective_bound": GAP_COST - 1e-5,
}
Status = highspy.HighsModelStatus


class Outcome(NamedTuple):
    """Holds the best matching found, if any, and whether the search came to its end."""

    regions: np.ndarray | None
    complete: bool
    nodes: int


class Core:
    """Has HiGHS search the choices of least regret.

    A choice is a phrase's region, or a link's pair of states. Its regret is the least that a
    matching with it can lose.
    """

    def __init__(self, losses: Losses) -> None:
        self.losses = losses
        self.region_regrets = regrets = losses.phrases.copy()
        self.link_regrets = []
        for first, second, table in losses.branches:
            pairs = table - first.best_by_state(-regrets[first.phrase])[:, None]
            regrets[second.phrase] += pairs.min(axis=0)[second.states]
            self.link_regrets.append(pairs)
        for first, second, table in losses.chords:
            left, right = (-end.best_by_state(-regrets[end.phrase]) for end in (first, second))
            self.link_regrets.append(table + np.maximum(left[:, None], right))

    def reach(self, size: int) -> float:
        """Returns the regret below which there are at most `size` choices."""
        regrets = np.concatenate(
            [table.ravel() for table in (self.region_regrets, *self.link_regrets)]
        )
        return float(np.partition(regrets, size)[size]) if size < len(regrets) else np.inf

    def solve(self, reach: float, gap: float, nodes: int | None) -> Outcome:
        """Looks for a matching that loses less than `gap`, with regrets below `reach`."""
        owners, regions = np.nonzero(self.region_regrets < reach)
        highs = highspy.Highs()
        for option, value in OPTIONS.items():
            highs.setOptionValue(option, value)
        if nodes is not None:
            highs.setOptionValue("mip_max_nodes", min(nodes, highspy.kHighsIInf))
        highs.passModel(self._program(owners, regions, reach, gap))
        # The callback also lets Python see Ctrl-C.
        steps = iter(progress(count(), "Searching for the best matching"))
        highs.cbMipInterrupt.subscribe(lambda event: next(steps))
        highspy.Highs.resetGlobalScheduler(True)  # else it refuses after a use with more threads
        highs.run()
        status, info = highs.getModelStatus(), highs.getInfo()
        if status not in (Status.kOptimal, Status.kInfeasible, Status.kSolutionLimit):
            raise RuntimeError(f"HiGHS ended with {status}")
        taken = np.array(highs.getSolution().col_value[: len(owners)]) > 0.5
        return Outcome(
            regions[taken]
            if info.primal_solution_status == highspy.kSolutionStatusFeasible
            else None,
            status != Status.kSolutionLimit,
            info.mip_node_count,
        )

    def _program(
        self, owners: np.ndarray, regions: np.ndarray, reach: float, gap: float
    ) -> highspy.HighsLp:
        """Builds the integer program.

        Each phrase has one region, and each region one phrase or its price. A link's pairs with one
        state add up to its phrase's regions in that state.
        """
        losses, (phrase_count, region_count) = self.losses, self.region_regrets.shape
        choices, unused = np.arange(len(owners)), np.arange(region_count)
        costs = [losses.phrases[owners, regions], losses.prices]
        entries = [
            (owners, choices, 1.0),
            (phrase_count + regions, choices, 1.0),
            (phrase_count + unused, len(choices) + unused, 1.0),
        ]
        rows, columns = phrase_count + region_count, len(choices) + region_count
        for link, regrets in zip(losses.branches + losses.chords, self.link_regrets, strict=True):
            kept = np.nonzero(regrets < reach)
            pairs = columns + np.arange(len(kept[0]))
            for end, states in zip((link.first, link.second), kept, strict=True):
                of_phrase = choices[owners == end.phrase]
                entries.append((rows + states, pairs, 1.0))
                entries.append((rows + end.states[regions[of_phrase]], of_phrase, -1.0))
                rows += len(end.listed) + 1
            costs.append(link.table[kept])
            columns += len(pairs)
        row, column, value = np.hstack([np.broadcast_arrays(*entry) for entry in entries])
        matrix = sparse.csc_array((value, (row.astype(int), column.astype(int))), (rows, columns))
        program = highspy.HighsLp()
        program.num_row_, program.num_col_ = matrix.shape
        program.col_cost_ = np.minimum(np.concatenate(costs) / gap, 2) * GAP_COST
        program.col_lower_, program.col_upper_ = [0] * columns, [1] * columns
        totals = [int(number < phrase_count + region_count) for number in range(rows)]
        program.row_lower_ = program.row_upper_ = totals
        program.a_matrix_.start_ = matrix.indptr.tolist()
        program.a_matrix_.index_ = matrix.indices.tolist()
        program.a_matrix_.value_ = matrix.data.tolist()
        program.integrality_ = [highspy.HighsVarType(int(n < len(choices))) for n in range(columns)]
        return program
