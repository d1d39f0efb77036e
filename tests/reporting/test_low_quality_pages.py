import pytest

from transforms.reporting.low_quality_pages import is_garbled

RUSSIAN = "Сланец раскалывали вручную вдоль слоёв, а затем обрезали по размеру. " * 3


@pytest.mark.parametrize(
    "text", ["\ufffd\ufffd\ufffd word " * 30, "\ue001\ue002\ue003 " * 40, RUSSIAN.encode().decode("latin-1")]
)
def test_invalid_characters_and_mojibake_are_garbled(text):
    assert is_garbled(text)


@pytest.mark.parametrize(
    "text",
    [
        RUSSIAN,
        "石板は目に沿って手で割られ、寸法に合わせて整えられた。" * 5,
        "Příliš žluťoučký kůň úpěl ďábelské ódy, když čtvrtý vlk zmrzl a prchl skrz strž do města plného světel.",
        "12.5 13.75 0.004 1,200 " * 10,
        "\uf0b7 Each wagon was weighed at the foot of the incline.\n" * 5,
    ],
)
def test_other_languages_numbers_and_bullets_are_not_garbled(text):
    assert not is_garbled(text)
