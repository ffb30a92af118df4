"""The letters beyond ASCII that host names and e-mail addresses may hold, as members of a class.

IDNA, which encodes such a name, forbids many characters and allows others only in some contexts. These
are valid anywhere in a label, under the rules of both URLs and e-mail.
"""

WESTERN = "\xc0-\xd6\xd8-\xf6\xf8-\xff"
LATIN = WESTERN + "\u0100-\u0131\u0134-\u013e\u0141-\u0148\u014a-\u017e\u0218-\u021b"
VIETNAMESE = "\u01a0\u01a1\u01af\u01b0\u1ea0-\u1ef9"
GREEK = "\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03ce"
CYRILLIC = "\u0400-\u045f\u0490-\u04bf\u04d0-\u04ff"
_ARMENIAN_AND_GEORGIAN = "\u0531-\u0556\u0561-\u0586\u10d0-\u10f0"
_DEVANAGARI_AND_THAI = "\u0904-\u0939\u0e01-\u0e30\u0e32\u0e40-\u0e46"
_EAST_ASIAN = "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u4e00-\u9fa5\uac00-\ud7a3"

LEFT_TO_RIGHT = (
    LATIN + VIETNAMESE + GREEK + CYRILLIC + _ARMENIAN_AND_GEORGIAN + _DEVANAGARI_AND_THAI + _EAST_ASIAN
)
# These signs of Devanagari and Thai combine with a letter, so they can't come first.
MARKS = "\u0901-\u0903\u093c\u093e-\u094d\u0e31\u0e34-\u0e3a\u0e47-\u0e4e"
# A label of Hebrew or Arabic holds no other script, and each label beside it must start with a letter.
RIGHT_TO_LEFT = "\u05d0-\u05ea\u0621-\u063a\u0641-\u064a\u067e\u0686\u0698\u06a9\u06af\u06cc"
ALL = LEFT_TO_RIGHT + MARKS + RIGHT_TO_LEFT

RIGHT_TO_LEFT_LABEL = f"[{RIGHT_TO_LEFT}](?:-?[{RIGHT_TO_LEFT}0-9]){{0,19}}"
LABEL_BESIDE_RIGHT_TO_LEFT = "[A-Za-z](?:-?[A-Za-z0-9]){0,19}"
