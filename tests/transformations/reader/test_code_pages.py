import pytest

from jobsite.core.faults import Invalid

TEXTS = {
    "cp1252": ["£9", "5 €", "Müller", "São Paulo", "Crème brûlée", "Ålesund", "20 °C", "½ day", "España", "it’s"],
    "cp1250": ["Łódź", "Plzeň", "Győr", "Dvořák", "Gdańsk"],
    "cp1251": ["Казань", "да"],
    "cp1254": ["İzmir", "Muğla"],
    "cp932": ["大阪市", "円"],
    "cp850": ["Müller", "Crème"],
    "mac-roman": ["Müller", "Crème"],
}
LONGER = {
    "cp1252": "Die Bäckerei Müller öffnet täglich früh und schließt spät",
    "cp1250": "Zażółć gęślą jaźń, powiedział żołnierz z Łodzi, kończąc ćwiczenia",
    "cp1251": "Поставка товара на склад в Казани задерживается",
    "cp932": "大阪の倉庫への商品の配送が遅れています",
}


@pytest.mark.parametrize(("encoding", "word"), [(name, word) for name, words in TEXTS.items() for word in words])
def test_a_few_letters_are_read_right_or_put_to_the_user(read, encoding, word):
    content = f"id,name\n1,plain\n2,{word}\n".encode(encoding)
    assert read(content, encoding=encoding).columns["name"][1] == word
    try:
        result = read(content)
    except Invalid as refusal:
        assert refusal.faults[0].field == "encoding"
        assert "in `cp1252`" in str(refusal)
    else:
        assert result.columns["name"][1] == word
        assert "Set `encoding`" in result.notes


@pytest.mark.parametrize("encoding", LONGER)
def test_a_sentence_settles_the_code_page(read, encoding):
    assert read(f'id,note\n1,"{LONGER[encoding]}"\n'.encode(encoding)).columns["note"] == [LONGER[encoding]]


def test_letters_that_two_code_pages_share_do_not_settle_it_for_later_ones(read):
    text = f"id;note\n1;{LONGER['cp1252']}\n" + "2;plain\n" * 40_000 + f"3;{LONGER['cp1250']}\n"
    assert "in doubt" in read.fault(text.encode("cp1250")).message
