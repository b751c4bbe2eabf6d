"""Searches with windows, exclusions, pictures with words, and the detector's check."""

import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from crossground import Query, Searcher
from crossground.cli import app
from crossground.cli.hits import print_hits
from crossground.encoders.image_extraction import ImageFile, encoded_or_faults
from crossground.encoders.stored import image_vectors
from crossground.encoders.windows import window_masks, window_store
from crossground.numerics.lengths import unit
from crossground.serving.boxes.found import Instance, sightings_of
from crossground.serving.index.index import UnknownItem, caption_of
from crossground.serving.search.relevance import CutOffs
from helpers import refusal


@pytest.fixture
def index(searcher, photos):
    rng = np.random.default_rng(0)
    for path in photos.iterdir():  # so that a picture's windows differ
        Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype="u1")).resize((40, 30)).save(path)
    return searcher.index(photos)


def by_hand(index, text, share=2 / 3):
    """Each photo's fit, from the encoder's tokens in floats."""
    model, recipe = index.model, index.model.images
    head, files = recipe.pooling_head, map(ImageFile, index.items.files())
    direction = unit(model.encode_texts([text]))[0] - model.rivals().mean(axis=0)
    fits = []
    for vector, tokens, _ in encoded_or_faults(recipe.encoder, files, "cpu", 4, recipe.precision):
        windows = head.pool(tokens, window_masks(head.grid))
        fits.append((1 - share) * vector @ direction + share * (windows @ direction).max())
    return np.array(fits)


def scores(hits):
    return np.array([hit.score for hit in sorted(hits, key=lambda hit: hit.id)])


def test_scores_are_those_worked_out_from_the_tokens(index, photos, monkeypatch):
    dog, ball = by_hand(index, "dog"), by_hand(index, "ball")
    both = by_hand(index, "a dog and a ball", share=1 / 3)
    close = {"abs": 0.003}
    assert scores(index.search("dogs")) == pytest.approx(0.5 + dog / 2, **close)
    weakest = 0.3 * both + 0.7 * np.minimum(dog, ball)
    assert scores(index.search("a dog and a ball")) == pytest.approx(0.5 + weakest / 2, **close)
    monkeypatch.setattr("crossground.serving.search.quick.TRACE", trace := np.sort(ball)[1])
    less = dog - 0.75 * np.maximum(ball - trace, 0)
    assert np.ptp(less - dog) > 0.005
    for hits in index.search_many(["a dog without balls", Query("a dog", without=["a ball"])]):
        assert scores(hits) == pytest.approx(0.5 + less / 2, **close)
    assert index.search("no balls")[0].id == index.search("ball")[-1].id
    for text in ("Red Dog Ball", "a red dog " * 7):  # a product's name, and its description
        cosines = index.items.vectors @ unit(index.model.encode_texts([text]))[0]
        assert scores(index.search(text)) == pytest.approx(0.5 + cosines / 2, abs=1e-5)
    likeness = scores(index.search(image=photos / "red.png"))
    for picture in ({"image": (photos / "red.png").read_bytes()}, {"like": "red.png"}):
        joined = scores(index.search("dog", **picture))
        assert joined == pytest.approx(0.5 + dog / 2 + (likeness - 1) / 4, **close)


def test_the_answer_is_threefold_and_a_terminal_fades_only_what_does_not_match(
    index, monkeypatch, capsys
):
    fits = np.array([2 * hit.score - 1 for hit in index.search("dog")])
    between = [fits[0] + 1, *(fits[1:] + fits[:-1]) / 2]
    for cuts, answer, verdicts, heading in [
        ((1, 1, 3, 2), "matches", "match match unsure no no no", "dog:"),
        ((1, 0, 3, 2), "unsure", "unsure unsure unsure no no no", "Not sure that anything"),
        ((0, 0, 3, 2), "nothing", "no no no no no no", "Nothing matches dog."),
    ]:
        chosen = CutOffs(*(between[n] for n in cuts))
        monkeypatch.setattr(index.model, "cut_offs", lambda _, chosen=chosen: chosen)
        hits = index.search("a dog")
        assert hits.answer == index.search("dogs", top=1).answer == answer
        assert [hit.verdict for hit in hits] == verdicts.split()
        assert [hit.relevant for hit in hits] == [word == "match" for word in verdicts.split()]
        assert index.search("two dogs").answer != "matches"  # no vector can count
        monkeypatch.setenv("FORCE_COLOR", "1")
        monkeypatch.setenv("COLUMNS", "300")
        print_hits("dog", hits)
        first, *lines = capsys.readouterr().out.splitlines()
        assert first.startswith(heading)
        assert ("--thorough" in lines[-1]) == (answer == "unsure")
        lines = [line for line in lines if "--thorough" not in line]
        assert ["\x1b[2m" in line for line in lines] == [
            h.verdict == "no" for h in hits[: len(lines)]
        ]


def test_a_model_whose_error_rates_are_not_known_never_says_that_nothing_matches(index):
    assert "nothing" not in {hits.answer for hits in index.search_many(["dog", "ball", "red"])}


class Planted:
    """A detector for which only `pair` shows two dogs."""

    def __init__(self, pair):
        self.pair, self.seen = pair, []

    def sightings(self, pictures, names):
        self.seen += [picture.path for picture in pictures]
        dogs = [Instance((0, 0, 9, 9), 0.99), Instance((20, 0, 29, 9), 0.99)]
        yield sightings_of([dogs[: 1 + (pictures[0].path == self.pair)]])


def test_a_thorough_search_improves_the_quick_ranking_step_by_step(index, monkeypatch):
    monkeypatch.setattr("crossground.serving.search.thorough.WEIGHT", 1)
    quick = index.search("two dogs")
    detector = Planted(quick[2].content)
    monkeypatch.setattr(index.model, "box_model", lambda: detector)
    steps = index.steps(Query("two dogs"), thorough=4)
    assert next(steps) == quick and not detector.seen
    later = list(steps)
    assert [(hits.checked, hits.to_check) for hits in later] == [(n, 4) for n in (1, 2, 3, 4)]
    assert detector.seen == [hit.content for hit in quick[:4]]
    best = later[-1][0]
    assert (best.id, best.size, len(best.boxes)) == (quick[2].id, (40, 30), 2)
    assert later[-1].answer == "matches" and sum(hit.relevant for hit in later[-1]) == 1
    assert sum(hit.checked for hit in later[-1]) == 4
    assert index.search("two dogs", thorough=2).answer == "nothing"
    monkeypatch.setattr("crossground.serving.search.thorough.SEVERAL", CutOffs(-9, -9, -9, -9))
    one = {hit.content: hit.verdict for hit in index.search("one dog", thorough=6)}
    assert one.pop(detector.pair) == "unsure" and set(one.values()) == {"match"}
    foreign = index.search("zwei Hunde", thorough=True)
    assert foreign == index.search("zwei Hunde") and not foreign.to_check


def test_the_command_checks_with_a_detector_whose_regions_are_kept(
    model, detector, photos, tmp_path
):
    def search(text, *options):
        options = ["--folder", photos, "-m", model, "--detector", detector, *options]
        store = {"CROSSGROUND_FEATURE_STORE": str(tmp_path / "store")}
        return CliRunner().invoke(app, ["search", text, *map(str, options)], env=store)

    done = search("a dog", "--without", "balls", "--thorough")
    assert "Understood: dog; without ball" in done.stderr
    assert [hit["size"] for hit in json.loads(done.stdout)] == [[40, 30]] * 6
    packs = set(tmp_path.glob("store/regions-*/0*"))
    assert sum("checked" in hit for hit in json.loads(search("a ball", "--check", 2).stdout)) == 2
    assert set(tmp_path.glob("store/regions-*/0*")) == packs != set()
    assert "use --without" in search("no dog").stderr and "use --without" not in done.stderr
    assert "not known as English; it is not checked" in search("ein Hund", "--thorough").stderr


def test_vectors_that_were_stored_without_windows_get_them_once(model, photos, tmp_path, index):
    older = Searcher(model, "cpu", tmp_path / "older")
    image_vectors(older.model.images, index.items.files(), 4)
    for pack in window_store(older.model.images).folder.glob("[0-9]*"):
        pack.unlink()
    older.items(photos).update()
    assert not list(
        window_store(older.model.images).folder.glob("[0-9]*")
    )  # only a search needs them
    before = list(older.model.images.namespace.folder.glob("[0-9]*"))
    assert scores(older.search("dog", folder=photos)) == pytest.approx(scores(index.search("dog")))
    assert list(older.model.images.namespace.folder.glob("[0-9]*")) == before


def test_an_open_index_follows_its_folder(index, photos):
    best = index.search("dog")[0].id
    (photos / best).unlink()
    assert best not in [hit.id for hit in index.search("dog")] and len(index.search("dog")) == 5
    for key in (best, "../photos/red.png", ""):
        with pytest.raises(UnknownItem):
            index.item(key)
    Image.new("RGB", (9, 9), "pink").save(photos / "a.png")
    assert [index.refresh(), index.refresh()] == [True, False]
    assert index.search(like="a.png")[0].key == index.item("a.png").id == "a.png"
    edited = index.search("dog")[0].id
    edited = edited if edited != "a.png" else index.search("dog")[1].id
    Image.new("RGB", (9, 9), "pink").save(photos / edited)
    assert {hit.id for hit in index.search(like="a.png", top=2)} == {"a.png", edited}


def test_rows_that_share_an_id_have_keys_that_outlast_a_change_to_the_table(searcher, photos):
    (table := photos / "t.csv").write_text("id,image,size\n7,red.png,S\n7,blue.png,M\n8,red.png,M")
    index = searcher.index(table=table)
    keys = {(hit.id, hit.content): hit.key for hit in index.search("dog")}
    assert len(set(keys.values())) == 3 and keys["8", str(photos / "red.png")] == "8"
    table.write_text("id,image,size\n9,green.png,M\n8,red.png,M\n7,blue.png,M\n7,red.png,S")
    assert [index.refresh(), index.refresh(), len(index)] == [True, False, 4]
    assert {(item.id, item.content): item.key for item in map(index.item, keys.values())} == keys
    assert "has no item" in refusal(index.item, "8", {"size": "S"})
    assert index.progress({"size": "M"}) == (3, 3)
    assert searcher.items(table=table).pictures.record.is_saved  # so nothing is written again


def test_a_hits_caption_is_the_text_column_that_was_named(searcher, photos):
    (table := photos / "t.csv").write_text("image,description,product\nred.png,Long words,Tee")
    for columns, caption in (({}, "Long words"), ({"text": "product"}, "Tee")):
        (hit,) = searcher.index(table=table, columns=columns).search("dog")
        assert caption_of(hit, 50) == caption


def test_a_wrong_query_is_an_input_error(index):
    assert "give a text or an image" in refusal(index.search, " ")
    assert "not both" in refusal(index.search, image="a.png", like="red.png")
    assert "the limit is 16" in refusal(index.search, "dog", without=["cat"] * 17)
    assert "at least 0" in refusal(index.search, "dog", thorough=-1)
