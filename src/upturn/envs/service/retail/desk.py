"""The retail tools. Names and arguments are those of the tasks' actions; the rules are those of the policy."""

import json
from typing import Literal

from upturn.envs.service.desk import Desk, Refused
from upturn.envs.service.overlay import Row
from upturn.envs.service.retail import arithmetic
from upturn.envs.service.retail.shop import (
    Shop,
    charged,
    order_that_is,
    paid_with,
    payment_method,
    record,
    require_items,
    swapped,
)
from upturn.tools import Observation, tool

ITEMS_MODIFIED = "pending (items modified)"
MAX_ADDRESS_CHARS = 200


class RetailDesk(Desk):
    confirms = True

    def __init__(self, shop: Shop) -> None:
        super().__init__(shop.policy, shop.overlay())
        self.shop = shop

    @tool
    def find_user_id_by_email(self, email: str) -> str:
        """The id of the user who has this email address."""
        if email.casefold() not in self.shop.by_email:
            raise Refused("user not found")
        return str(self.shop.by_email[email.casefold()])

    @tool
    def find_user_id_by_name_zip(self, first_name: str, last_name: str, zip: str) -> str:
        """The id of the user who has this name and zip code."""
        for key in self.shop.by_name.get((first_name.casefold(), last_name.casefold()), ()):
            if record(self.state, "users", key)["address"]["zip"] == zip:
                return str(key)
        raise Refused("user not found")

    @tool
    def get_user_details(self, user_id: str) -> str:
        """A user's profile, payment methods and order ids."""
        return json.dumps(record(self.state, "users", user_id))

    @tool
    def get_order_details(self, order_id: str) -> str:
        """An order's status, items and payments. Its id starts with #."""
        return json.dumps(record(self.state, "orders", order_id))

    @tool
    def get_product_details(self, product_id: str) -> str:
        """A product with all its variants. A product id is not an item id."""
        return json.dumps(record(self.state, "products", product_id))

    @tool
    def get_item_details(self, item_id: str) -> str:
        """The options, price and availability of one variant."""
        if item_id not in self.shop.product_of:
            raise Refused("item not found")
        return json.dumps(record(self.state, "products", self.shop.product_of[item_id])["variants"][item_id])

    @tool
    def list_all_product_types(self) -> str:
        """The name and id of every product."""
        return json.dumps(dict(sorted((row["name"], key) for key, row in self.shop.records["products"].items())))

    @tool
    def calculate(self, expression: str) -> str:
        """Work out an expression of numbers, + - * / and brackets, to two decimals."""
        return f"{arithmetic.calculate(expression):.2f}"

    @tool
    def cancel_pending_order(self, order_id: str, reason: Literal["no longer needed", "ordered by mistake"]) -> str:
        """Cancel a pending order and refund it. The reason is "no longer needed" or "ordered by mistake"."""
        order = order_that_is("pending", self.state, order_id)
        for method, amount in paid_with(order).items():
            order = charged(self.state, order, method, -amount)
        return self._save("orders", order_id, order | {"status": "cancelled", "cancel_reason": reason})

    @tool
    def modify_pending_order_address(
        self, order_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
    ) -> str:
        """Change where a pending order is shipped. State and country are abbreviated, as in CA and USA."""
        order = order_that_is("pending", self.state, order_id)
        address = _address(address1=address1, address2=address2, city=city, country=country, state=state, zip=zip)
        return self._save("orders", order_id, order | {"address": address})

    @tool
    def modify_pending_order_payment(self, order_id: str, payment_method_id: str) -> str:
        """Pay for a pending order with another method, and refund the first."""
        order = order_that_is("pending", self.state, order_id)
        paid = paid_with(order)
        if payment_method_id in paid:
            raise Refused("the order is paid with this method already")
        total = round(sum(paid.values()), 2)
        payment_method(self.state, order, payment_method_id, to_cover=total)
        order = charged(self.state, order, payment_method_id, total)
        for method, amount in paid.items():
            order = charged(self.state, order, method, -amount)
        return self._save("orders", order_id, order)

    @tool
    def modify_pending_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> str:
        """Swap items of a pending order for other variants, pair by pair. The order cannot be changed afterwards."""
        order = order_that_is("pending", self.state, order_id)
        items, difference = swapped(self.state, order, item_ids, new_item_ids)
        payment_method(self.state, order, payment_method_id, to_cover=difference)
        order = charged(self.state, order, payment_method_id, difference)
        return self._save("orders", order_id, order | {"items": items, "status": ITEMS_MODIFIED})

    @tool
    def return_delivered_order_items(self, order_id: str, item_ids: list[str], payment_method_id: str) -> str:
        """Request a return from a delivered order, once. The refund goes to the original method or a gift card."""
        order = order_that_is("delivered", self.state, order_id)
        require_items(order, item_ids)
        method = payment_method(self.state, order, payment_method_id)
        if method["source"] != "gift_card" and payment_method_id not in paid_with(order):
            raise Refused("a refund goes to the original payment method or to a gift card")
        request = {"return_items": sorted(item_ids), "return_payment_method_id": payment_method_id}
        return self._save("orders", order_id, order | request | {"status": "return requested"})

    @tool
    def exchange_delivered_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> str:
        """Request other variants for items of a delivered order, pair by pair. It can be done once."""
        order = order_that_is("delivered", self.state, order_id)
        _, difference = swapped(self.state, order, item_ids, new_item_ids)
        payment_method(self.state, order, payment_method_id, to_cover=difference)
        request = {
            "exchange_items": sorted(item_ids),
            "exchange_new_items": sorted(new_item_ids),
            "exchange_payment_method_id": payment_method_id,
            "exchange_price_difference": difference,
        }
        return self._save("orders", order_id, order | request | {"status": "exchange requested"})

    @tool
    def modify_user_address(
        self, user_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
    ) -> str:
        """Change a user's default address. State and country are abbreviated, as in CA and USA."""
        address = _address(address1=address1, address2=address2, city=city, country=country, state=state, zip=zip)
        return self._save("users", user_id, record(self.state, "users", user_id) | {"address": address})

    @tool
    def transfer_to_human_agents(self, summary: str) -> Observation:
        """Hand the user over, if the request is beyond these tools. It ends the conversation."""
        return Observation("The user has been transferred.", done=True)

    def _save(self, table: str, key: str, row: Row) -> str:
        self.state.put(table, key, row)
        return json.dumps(row)


def _address(**parts: str) -> Row:
    if any(len(part) > MAX_ADDRESS_CHARS for part in parts.values()):
        raise Refused(f"a part of an address has at most {MAX_ADDRESS_CHARS} characters")
    return dict(parts)
