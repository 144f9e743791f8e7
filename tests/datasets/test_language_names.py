import pytest

from translateeval.core.languages import language_name, language_tag, matching_codes


@pytest.mark.parametrize(
    ("code", "english", "chinese"),
    [
        ("de", "German", "德语"),
        ("khm_khmr", "Khmer", "高棉语"),
        ("srp_latn", "Serbian (Latin)", "塞尔维亚语（拉丁文）"),
        ("zh-hant-tw", "Chinese (Traditional, Taiwan)", "中文（繁体，台湾）"),
        ("prs_arab", "Dari", "达里语"),
        ("tgl_latn", "Tagalog", "他加禄语"),
        ("qqq_latn", "qqq_latn", "qqq_latn"),
    ],
)
def test_a_code_has_its_own_name_or_stays_as_typed(code, english, chinese):
    assert (language_name(code), language_name(code, "zh-hans")) == (english, chinese)


def test_a_lang_attribute_is_bcp_47():
    assert language_tag("khm_khmr") == "km-khmr"


def test_a_whole_code_wins_over_names_that_contain_it():
    codes = ["de", "sv", "th", "vi"]

    assert matching_codes(codes, " DE ") == ["de"]
    assert matching_codes(codes, "ish") == ["sv"]
    assert matching_codes(codes, "越南") == ["vi"]
    assert matching_codes(codes, "") == codes
