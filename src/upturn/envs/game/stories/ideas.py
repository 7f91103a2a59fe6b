"""Seed ideas, and a template that describes a game for one where no model does."""

from random import Random
from typing import Any

# Two rooms, two containers, a supporter, two objects and a food.
IDEAS = {
    "making tea": "kitchen, pantry, tin, cupboard, tray, teapot, spoon, biscuit",
    "planting seeds": "garden, shed, crate, toolbox, bench, trowel, seed packet, radish",
    "packing for school": "bedroom, hall, drawer, satchel, desk, pencil, ruler, sandwich",
    "going fishing": "jetty, boathouse, tackle box, cooler, stool, hook, reel, roll",
    "painting a picture": "studio, storeroom, case, cabinet, easel, brush, palette, pear",
    "mending a bicycle": "garage, yard, locker, bin, workbench, spanner, pump, banana",
    "baking bread": "bakery, cellar, barrel, oven, counter, whisk, sieve, bun",
    "setting up camp": "clearing, tent, rucksack, trunk, log, lantern, rope, sausage",
    "feeding the horses": "stable, barn, chest, feed bin, rack, saddle, bridle, carrot",
    "doing the laundry": "washroom, landing, hamper, dryer, shelf, towel, sock, mint",
    "posting a parcel": "office, mailroom, safe, carton, scale, stamp, envelope, toffee",
    "watching the stars": "dome, attic, coffer, casket, stand, lens, chart, cracker",
    "giving a concert": "stage, foyer, wardrobe, hatbox, podium, flute, baton, lozenge",
    "running a test": "laboratory, corridor, fridge, cage, table, beaker, pipette, apple",
    "sailing a boat": "deck, cabin, sea chest, cask, bunk, compass, flag, lime",
    "sewing a coat": "parlour, workshop, basket, dresser, sofa, needle, thimble, scone",
    "lending a book": "library, archive, bookcase, vault, trolley, atlas, bookmark, plum",
    "dressing a wound": "ward, pharmacy, kit, medicine chest, bed, bandage, splint, grape",
    "keeping bees": "orchard, hut, hive, bucket, stump, veil, smoker, honeycomb",
    "opening the shop": "shop, stockroom, till, cash box, display, coin, label, cookie",
    "climbing a peak": "ledge, refuge, pack, canister, boulder, helmet, map, raisin",
    "throwing a party": "lounge, balcony, gift box, sideboard, mantel, balloon, candle, cake",
    "digging for fossils": "quarry, trailer, sample box, sack, slab, chisel, fossil, date",
    "catching a train": "platform, waiting room, suitcase, handbag, seat, ticket, umbrella, pretzel",
    "taking photographs": "darkroom, gallery, camera bag, tub, plinth, film, tripod, cherry",
    "playing tennis": "court, clubhouse, holdall, ice box, chair, racket, ball, orange",
    "making pottery": "pottery, courtyard, kiln, urn, wheel, vase, sponge, fig",
    "repairing a clock": "tower, loft, clock case, pouch, ladder, cog, spring, walnut",
    "flying a plane": "hangar, cockpit, hold, glovebox, cart, headset, logbook, peanut",
    "staging a play": "wings, green room, prop box, closet, throne, mask, wig, peach",
}
METALS = ("brass", "iron", "silver", "copper")


def describe(idea: str, level: str, rng: Random) -> dict[str, Any]:
    """Fetch something from a container and use it. It is in another room from `medium`, and locked in at `hard`."""
    *rooms, first, second, supporter, one, other, food = IDEAS[idea].split(", ")
    rooms, (holder, spare) = rng.sample(rooms, 2), rng.sample([first, second], 2)
    wanted, *rest = rng.sample([one, other, food], 3)
    start = rng.randrange(2)
    room = rooms[start if level == "easy" else 1 - start]
    things: list[dict[str, Any]] = [
        {"name": holder, "kind": "container", "place": room, "state": "locked" if level == "hard" else "closed"},
        {"name": spare, "kind": "container", "place": room, "state": "open"},
        {"name": supporter, "kind": "supporter", "place": room},
    ]
    for name in (wanted, *rest):
        place = holder if name == wanted else rng.choice([*rooms, holder, supporter])
        things.append({"name": name, "kind": "food" if name == food else "object", "place": place})
    steps = [] if level == "easy" else [f"go {('east', 'west')[start]}"]
    if level == "hard":
        key = f"{rng.choice(METALS)} key"
        things.append({"name": key, "kind": "key", "place": rooms[start], "opens": holder})
        steps = [f"take {key}", *steps, f"unlock {holder} with {key}"]
    uses = [
        (f"Put it on the {supporter}.", f"put {wanted} on {supporter}"),
        (f"Put it into the {spare}.", f"insert {wanted} into {spare}"),
    ]
    use, last = ("Eat it.", f"eat {wanted}") if wanted == food else rng.choice(uses)
    return {
        "idea": idea,
        "goal": f"The {wanted} is in the {holder}, in the {room}. {use}",
        "rooms": rooms,
        "start": rooms[start],
        "things": things,
        "steps": [*steps, f"open {holder}", f"take {wanted} from {holder}", last],
    }
