from tests.groups import credited_as
from tests.servers import chat_reply, serving
from upturn.libraries.lessons import Lessons


def test_a_lesson_that_a_writer_repeats_is_held_once():
    with serving(lambda *_: chat_reply("Read the schema first.")) as url:
        library = Lessons.read({"writer": "w"}, models={"w": {"use": "endpoint", "url": url, "model": "m"}})
        for _ in range(2):
            library.learn([credited_as([1, 1])], None)
    assert [entry["text"] for entry in library.state()] == ["Read the schema first."]
