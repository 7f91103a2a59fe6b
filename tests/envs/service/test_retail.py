import asyncio
import json

import pytest

from tests.envs.promises import taught
from tests.envs.service.talking import Service, model
from upturn.envs.contract import check_contract
from upturn.errors import InputError, Outage

ADDRESS = {"address1": "1 Elm", "address2": "", "city": "Bath", "state": "ME", "country": "USA", "zip": "04530"}
PRICES = {"red": 10.0, "blue": 14.5, "gold": 90.0, "gone": 9.0}
SWAP = {"item_ids": ["red"], "new_item_ids": ["blue"], "payment_method_id": "gift"}


def variant(name):
    return {"item_id": name, "options": {"color": name}, "price": PRICES[name]}


def order(status):
    payment = {"transaction_type": "payment", "amount": 20.0, "payment_method_id": "card"}
    items = [variant("red") | {"product_id": "cap"}] * 2
    return {"user_id": "ann", "status": status, "address": ADDRESS, "items": items, "payment_history": [payment]}


def entry(number, *actions, **criteria):
    told = {"reason_for_call": f"You want thing {number}.", "known_info": "You are Ann Lee in 04530."}
    steps = [{"name": name, "arguments": arguments} for name, arguments in actions]
    return {
        "id": number,
        "user_scenario": {"instructions": told},
        "evaluation_criteria": {"actions": steps, **criteria},
    }


@pytest.fixture
def files():
    methods = {"card": {"source": "credit_card"}, "pal": {"source": "paypal"}}
    ann = {"name": {"first_name": "Ann", "last_name": "Lee"}, "address": ADDRESS, "email": "ann@example.com"}
    caps = {name: variant(name) | {"available": name != "gone"} for name in PRICES}
    records = {
        "products": {"cap": {"name": "Cap", "variants": caps}},
        "users": {"ann": ann | {"payment_methods": methods | {"gift": {"source": "gift_card", "balance": 25}}}},
        "orders": {"#P": order("pending"), "#D": order("delivered")},
    }
    failing, modify = (
        ("get_order_details", {"order_id": "#X"}),
        ("modify_pending_order_items", {"order_id": "#P", **SWAP}),
    )
    tasks = [
        entry("0", failing, modify, communicate_info=["4.5"], nl_assertions=["The agent names the cost."]),
        entry("1", ("transfer_to_human_agents", {"summary": "No."}), communicate_info=["25"]),
        entry("2"),
    ]
    return {"db.json": records, "tasks.json": tasks, "split_tasks.json": {"train": ["0", "1"], "test": [2], "base": []}}


@pytest.fixture
def retail(files, tmp_path):
    def read(models=None, **options):
        (tmp_path / "policy.md").write_text("Be kind.")
        for name, content in files.items():
            (tmp_path / name).write_text(json.dumps(content), encoding="utf-16" if name == "db.json" else "utf-8-sig")
        return Service(tmp_path / "assets", models, source=str(tmp_path), **options)

    return read


def test_tasks_keep_their_order_and_split_and_the_teacher_asks_before_it_writes(retail):
    service = retail()
    assert [(task.tags[0], task.split == "test") for task in service.tasks] == [
        ("changes", False),
        ("tells", False),
        ("declines", True),
    ]
    asyncio.run(check_contract(service.world, service.tasks))
    lessons = [asyncio.run(taught(service.world, task)) for task in service.tasks]
    assert all(won for _, won in lessons)
    assert [seen.text for _, seen in lessons[0][0].history[:3]] == [
        "My notes say: You are Ann Lee in 04530.",
        "Error: order not found",
        "Yes.",
    ]


def test_the_state_and_the_statement_must_both_be_right(retail):
    service = retail()
    name, arguments = (task := service.tasks[0]).reference["actions"][1]
    assert service.passes(task, (name, arguments), "That is $4.50.")
    assert not service.passes(task, (name, arguments), "That is $14.50.")
    assert not service.passes(task, (name, arguments | {"payment_method_id": "pal"}), "That is $4.50.")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("cancel_pending_order", {"order_id": "#D", "reason": "no longer needed"}, "not pending"),
        ("cancel_pending_order", {"order_id": "#P", "reason": "whim"}, "reason"),
        ("modify_pending_order_address", {"order_id": "#D", **ADDRESS}, "not pending"),
        ("modify_pending_order_payment", {"order_id": "#P", "payment_method_id": "card"}, "already"),
        ("modify_pending_order_items", {"order_id": "#P", **SWAP, "new_item_ids": ["gone"]}, "not an available"),
        ("modify_pending_order_items", {"order_id": "#P", **SWAP, "new_item_ids": ["gold"]}, "does not cover 80.00"),
        ("exchange_delivered_order_items", {"order_id": "#D", **SWAP, "new_item_ids": ["red"]}, "was ordered"),
        ("exchange_delivered_order_items", {"order_id": "#D", **SWAP, "item_ids": ["red"] * 3}, "not that often"),
        ("return_delivered_order_items", {"order_id": "#D", "item_ids": ["red"], "payment_method_id": "pal"}, "origin"),
        ("find_user_id_by_name_zip", {"first_name": "Ann", "last_name": "Lee", "zip": "1"}, "not found"),
        *[("calculate", {"expression": text}, "Error") for text in ("9**9**9", "1/0", "abs(1)", "(" * 400, "()")],
    ],
)
def test_what_the_policy_forbids_is_refused_and_changes_nothing(retail, name, arguments, cause):
    service = retail()
    (seen,), verdict = service.play(service.tasks[2], (name, arguments))
    assert cause in seen.text and verdict.success


def test_a_gift_card_is_settled_at_once_and_items_change_only_once(retail):
    service, look = retail(), ("get_user_details", {"user_id": "ann"})
    pay = ("modify_pending_order_payment", {"order_id": "#P", "payment_method_id": "gift"})
    cancel = ("cancel_pending_order", {"order_id": "#P", "reason": "ordered by mistake"})
    seen, _ = service.play(service.tasks[2], pay, look, cancel, look)
    assert [json.loads(one.text)["payment_methods"]["gift"]["balance"] for one in seen[1::2]] == [5, 25]
    seen, _ = service.play(service.tasks[2], ("modify_pending_order_items", {"order_id": "#P", **SWAP}), cancel)
    assert [item["price"] for item in json.loads(seen[0].text)["items"]] == [14.5, 10] and "Error" in seen[1].text


def test_a_write_that_is_undone_is_no_change(retail):
    service = retail()
    there, back = (("modify_user_address", {"user_id": "ann", **ADDRESS, "city": city}) for city in ("York", "Bath"))
    assert service.passes(service.tasks[2], there, back) and not service.passes(service.tasks[2], there)


def test_a_judge_decides_assertions_and_an_unreadable_reply_is_no_failure(retail):
    replies = {"politely": "MET: yes", "rudely": "MET: no", "oddly": "MET: yes, said the agent"}
    with model(lambda messages: next(v for k, v in replies.items() if k in messages[-1]["content"])) as models:
        service = retail(models, judge="m")
        write = (task := service.tasks[0]).reference["actions"][1]
        assert [service.passes(task, write, f"4.5, {how}") for how in ("politely", "rudely")] == [True, False]
        with pytest.raises(Outage, match="MET"):
            service.passes(task, write, "4.5, oddly")


def test_a_reference_write_that_is_refused_is_reported_and_a_failed_lookup_is_not(retail, files, caplog):
    files["tasks.json"].append(entry("3", ("modify_pending_order_items", {"order_id": "P", **SWAP})))
    files["db.json"]["users"]["ann"]["payment_methods"]["gift"]["balance"] = "25"
    retail()
    assert "item 4 (id 3): the reference's modify_pending_order_items is refused" in caplog.text
    assert "item 1" not in caplog.text


def test_a_model_opens_in_its_own_words(retail):
    with model(lambda messages: "Hi, I want it." if "thing 0" in messages[0]["content"] else "") as models:
        service = retail(models, user="m")
        service.play(service.tasks[0])
    assert [message["content"] for message in service.opening] == ["Be kind.", "Hi, I want it."]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.pop("db.json"), "db.json: cannot be read"),
        (lambda f: f["db.json"]["orders"]["#P"].pop("status"), "db.json, orders.#P.status: field required"),
        (lambda f: f["tasks.json"][1].pop("user_scenario"), "tasks.json, item 2.user_scenario"),
        (lambda f: f["tasks.json"].append(entry("1")), "item 4: an earlier task has the id"),
        (lambda f: f["tasks.json"].append(entry("3", ("book_flight", {}))), "item 4 .* no tool book_flight"),
        (lambda f: f["tasks.json"][0].update(initial_state={"a": 1}), "item 1: an initial_state"),
        (lambda f: f["split_tasks.json"]["test"].append("0"), "test: task '0' is in train too"),
        (lambda f: f["split_tasks.json"]["test"].append("9"), "no task with the id '9'"),
    ],
)
def test_a_bad_folder_is_refused_with_the_place(retail, files, spoil, message):
    spoil(files)
    with pytest.raises(InputError, match=message):
        retail()
