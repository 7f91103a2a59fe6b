"""The retail records that all episodes share, and the bookkeeping that the tools have in common."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from upturn.envs.service.desk import Refused
from upturn.envs.service.overlay import Key, Overlay, Row


class Shop:
    """No tool changes a name, an email address or a product, so these indexes hold for every episode."""

    def __init__(self, catalog: Mapping[str, Any]) -> None:
        self.policy: str = catalog["policy"]
        self.records: dict[str, dict[Key, Row]] = catalog["records"]
        self.by_email: dict[str, Key] = {}
        self.by_name: dict[tuple[str, str], list[Key]] = defaultdict(list)
        for key, user in self.records["users"].items():
            self.by_email.setdefault(user["email"].casefold(), key)
            self.by_name[user["name"]["first_name"].casefold(), user["name"]["last_name"].casefold()].append(key)
        self.product_of = {item: key for key, row in self.records["products"].items() for item in row["variants"]}

    def overlay(self) -> Overlay:
        return Overlay(lambda table, key: self.records[table].get(key))


def record(state: Overlay, table: str, key: Key) -> Row:
    if (row := state.get(table, key)) is None:
        raise Refused(f"{table.removesuffix('s')} not found")
    return row


def order_that_is(status: str, state: Overlay, order_id: str) -> Row:
    order = record(state, "orders", order_id)
    if order["status"] != status:
        raise Refused(f"the order is {order['status']}, and not {status}")
    return order


def payment_method(state: Overlay, order: Row, method_id: str, *, to_cover: float = 0.0) -> Row:
    method = record(state, "users", order["user_id"])["payment_methods"].get(method_id)
    if method is None:
        raise Refused("payment method not found")
    if method["source"] == "gift_card" and method["balance"] < to_cover:
        raise Refused(f"the gift card's balance does not cover {to_cover:.2f}")
    return method


def paid_with(order: Row) -> dict[str, float]:
    """What each method has paid, less its refunds."""
    totals: dict[str, float] = defaultdict(float)
    for entry in order["payment_history"]:
        totals[entry["payment_method_id"]] += entry["amount"] * (1 if entry["transaction_type"] == "payment" else -1)
    return {method: round(total, 2) for method, total in totals.items() if round(total, 2)}


def charged(state: Overlay, order: Row, method_id: str, amount: float) -> Row:
    """The order with one more transaction. A negative amount is a refund. Gift cards are settled at once."""
    user = record(state, "users", order["user_id"])
    method = user["payment_methods"].get(method_id)
    if method and method["source"] == "gift_card":
        settled = method | {"balance": round(method["balance"] - amount, 2)}
        state.put("users", order["user_id"], user | {"payment_methods": user["payment_methods"] | {method_id: settled}})
    kind = "payment" if amount > 0 else "refund"
    entry = {"transaction_type": kind, "amount": abs(amount), "payment_method_id": method_id}
    return order | {"payment_history": [*order["payment_history"], entry]}


def require_items(order: Row, item_ids: list[str]) -> None:
    if not item_ids:
        raise Refused("no item is named")
    if extra := Counter(item_ids) - Counter(item["item_id"] for item in order["items"]):
        raise Refused(f"item {next(iter(extra))} is not in the order, or not that often")


def swapped(state: Overlay, order: Row, item_ids: list[str], new_item_ids: list[str]) -> tuple[list[Row], float]:
    """The order's items after a swap, and how much more they cost. The order of the pairs makes no difference."""
    require_items(order, item_ids)
    if len(item_ids) != len(new_item_ids):
        raise Refused("each item needs one new item")
    items, free = list(order["items"]), dict(enumerate(order["items"]))
    for old, new in sorted(zip(item_ids, new_item_ids, strict=True)):
        place = next(place for place, item in free.items() if item["item_id"] == old)
        item = free.pop(place)
        variant = record(state, "products", item["product_id"])["variants"].get(new)
        if variant is None or not variant["available"]:
            raise Refused(f"item {new} is not an available variant of the same product")
        if new == old:
            raise Refused(f"item {new} is the one that was ordered")
        items[place] = item | {name: variant[name] for name in ("item_id", "price", "options")}
    return items, round(sum(item["price"] for item in items) - sum(item["price"] for item in order["items"]), 2)
