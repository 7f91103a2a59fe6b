"""What the files of a retail folder must hold. They are checked once, so that no tool meets a malformed record."""

from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from upturn.errors import InputError
from upturn.store.readers import read_json, read_text

T = TypeVar("T")


class Record(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True)


class Variant(Record):
    item_id: str
    options: dict[str, Any]
    available: bool
    price: float


class Product(Record):
    name: str
    variants: dict[str, Variant]


class Name(Record):
    first_name: str
    last_name: str


class Address(Record):
    zip: str


class PaymentMethod(Record):
    source: str
    balance: float | None = None

    @model_validator(mode="after")
    def _gift_cards_have_a_balance(self) -> "PaymentMethod":
        if self.source == "gift_card" and self.balance is None:
            raise ValueError("a gift card needs a balance")
        return self


class User(Record):
    name: Name
    address: Address
    email: str
    payment_methods: dict[str, PaymentMethod]


class Item(Record):
    product_id: str
    item_id: str
    price: float


class Payment(Record):
    transaction_type: Literal["payment", "refund"]
    amount: float
    payment_method_id: str


class Order(Record):
    user_id: str
    status: str
    items: list[Item]
    payment_history: list[Payment]


class Shop(BaseModel):
    products: dict[str, Product]
    users: dict[str, User]
    orders: dict[str, Order]


class Instructions(Record):
    reason_for_call: str
    known_info: str | None = None
    unknown_info: str | None = None
    task_instructions: str | None = None


class Scenario(Record):
    persona: str | None = None
    instructions: Instructions | str


class Action(Record):
    name: str
    arguments: dict[str, Any]


class Criteria(Record):
    actions: list[Action] | None = None
    communicate_info: list[str] | None = None
    nl_assertions: list[str] | None = None


class Entry(Record):
    id: str
    user_scenario: Scenario
    initial_state: Any = None
    evaluation_criteria: Criteria


def read_as(shape: type[T], path: Path) -> T:
    try:
        return TypeAdapter(shape).validate_python(read_json(path, read_text(path)))
    except ValidationError as invalid:
        error = invalid.errors()[0]
    place = ".".join(f"item {key + 1}" if isinstance(key, int) else key for key in error["loc"]) or "the top"
    raise InputError(f"{path}, {place:.120}: {error['msg'].lower()}; the layout is that of tau2-bench's retail domain")
