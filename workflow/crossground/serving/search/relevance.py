"""Whether a text describes a picture at all, however well it ranks.

A cosine alone cannot say: its level moves with the picture and the model. So a text must fit the
picture better than everyday words do.
"""

import numpy as np

EVERYDAY_WORDS = """
man, woman, child, baby, crowd, family, couple, athlete, soldier, musician, worker, face, hand, dog,
cat, horse, cow, sheep, goat, pig, deer, bear, elephant, giraffe, zebra, lion, monkey, rabbit,
mouse, camel, bird, duck, chicken, owl, fish, dolphin, snake, frog, turtle, butterfly, spider, car,
truck, van, bus, tram, train, bicycle, motorcycle, scooter, tractor, boat, ship, airplane,
helicopter, rocket, carriage, engine, wheel, railway track, road, traffic light, parking lot, house,
skyscraper, church, castle, bridge, tower, factory, barn, tent, statue, fence, door, window,
staircase, street, market, shop, restaurant, station, airport, harbour, stadium, playground, museum,
kitchen, bedroom, bathroom, living room, office, classroom, garage, hospital, library, stage, table,
desk, chair, sofa, bench, bed, shelf, cupboard, lamp, mirror, carpet, curtain, pillow, clock,
fireplace, sink, toilet, oven, refrigerator, television, computer, keyboard, phone, camera, speaker,
beach, sea, lake, river, waterfall, mountain, desert, forest, field, garden, park, farm, snow, sky,
sunset, night, fire, rock, tree, flower, houseplant, leaf, grass, mushroom, planet, meal, bread,
cake, pizza, sandwich, salad, soup, fruit, vegetables, meat, dessert, coffee, wine, bottle, glass,
cup, plate, bowl, knife, pot, vase, basket, box, bag, suitcase, umbrella, candle, shirt, jacket,
sweater, dress, trousers, shorts, shoe, hat, glasses, watch, jewellery, uniform, book, newspaper,
document, map, chart, diagram, screenshot, logo, sign, poster, painting, drawing, cartoon, pattern,
flag, money, toy, doll, ball, guitar, piano, tool, machine, weapon, medicine, party, wedding,
concert, meeting, parade, race, football match, game, dance, swimming, skiing
"""
RIVALS = [word.strip() for word in EVERYDAY_WORDS.split(",")]
BEST_RIVALS = 5
# benchmarks/relevance.py sets and measures them. Other models get the more lenient one.
CUT_OFFS = {"google/siglip2-base-patch16-224": 0.5}
OTHER_CUT_OFF = -0.5


def margins(cosines: np.ndarray, pictures: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """(cosine - mean of the picture's five best rival cosines) / the spread of all of those.

    Args:
        cosines: For each of n pairs, that of its text and its picture.
        pictures: n x d, or 1 x d if all pairs have the same.
        rivals: The vectors of `RIVALS`.
    """
    fits = np.sort(pictures @ rivals.T, axis=1)
    return (cosines - fits[:, -BEST_RIVALS:].mean(axis=1)) / np.maximum(fits.std(axis=1), 1e-6)


def cut_off(model: str) -> float:
    return CUT_OFFS.get(model.partition("@")[0], OTHER_CUT_OFF)
