import codecs

import pytest

from transforms.search.text.languages import select_stemmer
from transforms.signals.language import detect_language

TEXTS = {
    "en": "The men who worked in the quarry were paid by the ton, and they had to buy their own tools.",
    "fr": "Les ouvriers de la carrière étaient payés à la tonne, et ils devaient acheter leurs outils dans le village.",
    "de": "Die Arbeiter im Steinbruch wurden nach Gewicht bezahlt und mussten sich das Werkzeug selbst kaufen.",
    "es": "Los obreros de la cantera cobraban por tonelada, pero tenían que comprar sus herramientas en el pueblo.",
    "pt": "Os operários da pedreira eram pagos por tonelada, e não recebiam ajuda com as ferramentas em uma greve.",
    "it": "Gli operai della cava erano pagati a peso, e non avevano che gli attrezzi comprati nel paese.",
    "nl": "De mannen in de groeve werden per ton betaald en kochten het gereedschap van een smid uit het dorp.",
    "pl": "Robotnicy nie dostawali pensji, ale płacono im za tonę, która jest ważona przez majstra przy bramie.",
    "ru": "Рабочим в карьере платили за тонну, и они знали, что это был тяжёлый труд для всех.",
    "uk": "Робітникам у кар'єрі платили за тонну, і вони знали, що це була важка праця для всіх.",
    "ar": "كان العمال في المحجر يحصلون على أجر عن كل طن من الحجر الذي يقطعونه.",
    "he": "הפועלים במחצבה קיבלו שכר לפי משקל האבן.",
    "zh": "采石场的工人按吨领取工资，并且使用 PDF 文件记录产量。",
    "ja": "採石場の労働者は重さに応じて賃金を受け取った。",
    "ko": "채석장 노동자들은 무게에 따라 임금을 받았다.",
    "el": "Οι εργάτες του λατομείου πληρώνονταν με τον τόνο.",
    "th": "คนงานในเหมืองหินได้รับค่าจ้างตามน้ำหนัก",
}
UNDETERMINED_TEXTS = [
    "",
    "12.5 13.75 0.004 1,200 " * 10,
    "Figure 3",
    "α + β = x y z sin cos",
    "μ 12.5 13.4 " * 20,
    "א = 0.5",
    "\ufffd\ue001\x01 " * 50,
    codecs.encode(TEXTS["en"], "rot13"),
    TEXTS["ru"].encode().decode("latin-1"),
]


@pytest.mark.parametrize("language", TEXTS)
@pytest.mark.parametrize("times", [1, 40])
def test_language_is_detected_for_a_sentence_and_a_page(language, times):
    text = " ".join([TEXTS[language]] * times)
    assert detect_language(text) == language


@pytest.mark.parametrize("text", UNDETERMINED_TEXTS)
def test_undetermined_language_is_none(text):
    assert detect_language(text) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Quarterly results\nOverview", "en"),
        ("採石場的工人按噸領取工資，並且記錄產量。", "zh"),
        (TEXTS["de"].replace(" ", "\t") + "\0\x1b\x85\ufffe\ud800", "de"),
    ],
)
def test_slide_titles_traditional_chinese_and_control_characters(text, expected):
    assert detect_language(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"), [(TEXTS["fr"], "french"), (TEXTS["el"], "greek"), (TEXTS["th"], "german"), ("12", "german")]
)
def test_stemmer_follows_the_language_or_the_default(text, expected):
    assert select_stemmer(text, "german") == expected
