"""Find the name that an answer greets, by the greeting or title beside it."""

from collections.abc import Iterator

import regex


def _any_of(phrases: str) -> str:
    """Return a pattern for phrases that are written with `_` for a space."""
    return "|".join(regex.escape(phrase.replace("_", " ")) for phrase in sorted(phrases.split(), key=len, reverse=True))


_GREETINGS = _any_of("""
    hi hello hey dear thanks thank_you welcome welcome_back good_morning good_afternoon good_evening sorry
    hola estimado estimada querido querida gracias buenos_días buenas_tardes buenas_noches bonjour bonsoir salut cher
    chère merci hallo liebe lieber guten_tag guten_morgen guten_abend danke ciao salve gentile buongiorno buonasera
    grazie olá oi prezado prezada bom_dia boa_tarde obrigado obrigada beste hoi bedankt hej hei moi cześć witaj
    dzień_dobry ahoj dobrý_den szia kedves bună bună_ziua merhaba selam sayın halo hai chào habari jambo kumusta
    namaste привет здравствуйте добрый_день уважаемый уважаемая спасибо привіт вітаю добрий_день здравейте γεια_σας
    γεια_σου sveiki labas tere zdravo bok pozdravljeni terve salam
""")
_TITLES = _any_of("""
    mr mrs ms miss sr sra señor señora don doña monsieur madame mme herr frau signor signora senhor senhora meneer
    mevrouw pan pani panie bapak pak ibu kak encik puan anh chị
""")
_GREETINGS_WITHOUT_CASE = _any_of("""
    مرحبا مرحباً مرحبًا أهلا أهلاً أهلًا اهلا عزيزي عزيزتي شكرا شكراً شكرًا سلام שלום היי नमस्ते नमस्कार प्रिय হ্যালো
    প্রিয় নমস্কার வணக்கம்
""")
# What is greeted in place of a name.
_NOBODY = regex.compile(
    _any_of("""
    there all everyone again world friend friends folks customer valued user member guest team support sir madam ok
    yes no sure sorry thanks welcome back offer bonus pack
    cliente client usuario usuaria amigo señor señora madame monsieur kunde kundin kunden dank gast klant kak
    pelanggan bạn anh chị quý müşterimiz клиент пользователь
    بك بكم بكِ وسهلا وسهلاً وسهلًا لك لكم جزيلا جزيلاً جزيلًا العميل العميلة عزيزي عزيزتي عليكم مجددا دوست לך לכם רב
    ग्राहक जी दोस्त গ্রাহক
    """),
    regex.IGNORECASE,
)
_ENDS = 10_000  # characters: nobody is greeted further inside a text
_WORD = r"(?!I')\p{Lu}[\p{L}\p{M}'-]{1,30}+"
_END = r"(?=\ ?(?:[\p{Terminal_Punctuation}\n\p{Pd}\p{So}]|$))"
_CASED = regex.compile(
    rf"""
      \b(?i:{_GREETINGS}),?\ (?:(?i:{_TITLES}|dr)\.?\ )?(?P<name>{_WORD})(?:\ {_WORD}){{0,2}}{_END}
    | (?:^|(?<=[\n,]|[.!,]\ |geehrte\ |geehrter\ ))(?i:{_TITLES})\.?\ (?P<name>{_WORD})(?:\ {_WORD})?{_END}
    | ^(?i:hi|hello|hey|dear|hola|bonjour|hallo|ciao|olá)\ (?P<name>\p{{Ll}}{{2,20}})(?=[,!])
    | ^(?i:hi|hello|hey|hola|bonjour|hallo|ciao|olá)\ (?P<name>\p{{Lu}}\p{{Ll}}{{1,20}})\ \p{{Ll}}
    """,
    regex.VERBOSE,
)
_CASELESS = regex.compile(
    rf"""
      (?<!\w)(?:{_GREETINGS_WITHOUT_CASE})[,،]?\ (?:(?:بك|لك|يا)\ ){{0,2}}(?P<name>\w{{2,20}})(?:\ \w{{2,20}})?{_END}
    | (?<!\p{{Han}})(?:尊敬的|亲爱的|親愛的|[您你]好)?(?!尊敬|亲爱|親愛|[这這那各两]位)
        (?P<name>\p{{Han}}{{1,3}})(?:先生|女士|小姐)
    | (?<![\p{{Han}}\p{{Katakana}}])(?<![おご\d])(?![皆客仕同模多各奥神])
        (?P<name>\p{{Han}}{{1,4}}|[\p{{Katakana}}ー]{{2,12}})\ ?(?:様(?![々子式])|さま|さん)
    | (?<!\w)(?!고객|회원|선생|사장|손님|부모|안녕하세|감사합니)(?P<name>\p{{Hangul}}{{2,4}}?)
        (?:\ ?(?:고객|회원)님|\ ?님)
    | (?:สวัสดี|เรียน)(?:ค่ะ|ครับ|คะ)?\ ?คุณ(?!ลูกค้า|สามารถ|ต้อง|จะ|มี|ได้)(?P<name>\p{{Thai}}{{2,12}})(?!\p{{Thai}})
    """,
    regex.VERBOSE,
)


def greeted_names(text: str) -> Iterator[str]:
    if len(text) > 2 * _ENDS:
        text = f"{text[:_ENDS]}\n{text[-_ENDS:]}"
    for pattern in (_CASED,) if text.isascii() else (_CASED, _CASELESS):
        for found in pattern.finditer(text):
            if not _NOBODY.fullmatch(found["name"]):
                yield found["name"]
