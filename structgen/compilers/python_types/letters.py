"""The letters beyond ASCII that host names and e-mail addresses may hold.

Each set of letters is written as the inside of a regex's character class. IDNA, the standard that encodes
such a name in ASCII, forbids many characters and allows others only in some contexts. The letters here are
valid anywhere in a label (a part of a domain between dots), under the rules of both URLs and e-mail.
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

# These are the other scripts of South and Southeast Asia, and Ethiopic. A large class adds to the compile
# time wherever a regex repeats it, so they are allowed only before the "@". A domain in one of these scripts
# can still be written in Punycode.
MAILBOX_LETTERS = (
    "\u0980\u0985-\u098c\u098f-\u0990\u0993-\u09a8\u09aa-\u09b0\u09b2\u09b6-\u09b9\u09bd\u09ce\u09e0-\u09e1"
    "\u09f0-\u09f1\u09fc\u0a05-\u0a0a\u0a0f-\u0a10\u0a13-\u0a28\u0a2a-\u0a30\u0a32\u0a35\u0a38-\u0a39\u0a5c"
    "\u0a72-\u0a74\u0a85-\u0a8d\u0a8f-\u0a91\u0a93-\u0aa8\u0aaa-\u0ab0\u0ab2-\u0ab3\u0ab5-\u0ab9\u0abd"
    "\u0ad0\u0ae0-\u0ae1\u0af9\u0b05-\u0b0c\u0b0f-\u0b10\u0b13-\u0b28\u0b2a-\u0b30\u0b32-\u0b33"
    "\u0b35-\u0b39\u0b3d\u0b5f-\u0b61\u0b71\u0b83\u0b85-\u0b8a\u0b8e-\u0b90\u0b92-\u0b95\u0b99-\u0b9a\u0b9c"
    "\u0b9e-\u0b9f\u0ba3-\u0ba4\u0ba8-\u0baa\u0bae-\u0bb9\u0bd0\u0c05-\u0c0c\u0c0e-\u0c10\u0c12-\u0c28"
    "\u0c2a-\u0c39\u0c3d\u0c58-\u0c5a\u0c5d\u0c60-\u0c61\u0c80\u0c85-\u0c8c\u0c8e-\u0c90\u0c92-\u0ca8"
    "\u0caa-\u0cb3\u0cb5-\u0cb9\u0cbd\u0cdd-\u0cde\u0ce0-\u0ce1\u0cf1-\u0cf2\u0d04-\u0d0c\u0d0e-\u0d10"
    "\u0d12-\u0d3a\u0d3d\u0d4e\u0d54-\u0d56\u0d5f-\u0d61\u0d7a-\u0d7f\u0d85-\u0d96\u0d9a-\u0db1"
    "\u0db3-\u0dbb\u0dbd\u0dc0-\u0dc6\u0e81-\u0e82\u0e84\u0e86-\u0e8a\u0e8c-\u0ea3\u0ea5\u0ea7-\u0eb0\u0eb2"
    "\u0ebd\u0ec0-\u0ec4\u0ede-\u0edf\u1000-\u102a\u103f\u1200-\u1248\u124a-\u124d\u1250-\u1256\u1258"
    "\u125a-\u125d\u1260-\u1288\u128a-\u128d\u1290-\u12b0\u12b2-\u12b5\u12b8-\u12be\u12c0\u12c2-\u12c5"
    "\u12c8-\u12d6\u12d8-\u1310\u1312-\u1315\u1318-\u135a\u1780-\u17b3"
)
MAILBOX_MARKS = (
    "\u0981-\u0983\u09bc\u09be-\u09c4\u09c7-\u09c8\u09cb-\u09cd\u09d7\u09e2-\u09e3\u09fe\u0a01-\u0a03\u0a3c"
    "\u0a3e-\u0a42\u0a47-\u0a48\u0a4b-\u0a4d\u0a51\u0a70-\u0a71\u0a75\u0a81-\u0a83\u0abc\u0abe-\u0ac5"
    "\u0ac7-\u0ac9\u0acb-\u0acd\u0ae2-\u0ae3\u0afa-\u0aff\u0b01-\u0b03\u0b3c\u0b3e-\u0b44\u0b47-\u0b48"
    "\u0b4b-\u0b4d\u0b55-\u0b57\u0b62-\u0b63\u0b82\u0bbe-\u0bc2\u0bc6-\u0bc8\u0bca-\u0bcd\u0bd7"
    "\u0c00-\u0c04\u0c3c\u0c3e-\u0c44\u0c46-\u0c48\u0c4a-\u0c4d\u0c55-\u0c56\u0c62-\u0c63\u0c81-\u0c83"
    "\u0cbc\u0cbe-\u0cc4\u0cc6-\u0cc8\u0cca-\u0ccd\u0cd5-\u0cd6\u0ce2-\u0ce3\u0d00-\u0d03\u0d3b-\u0d3c"
    "\u0d3e-\u0d44\u0d46-\u0d48\u0d4a-\u0d4d\u0d57\u0d62-\u0d63\u0d81-\u0d83\u0dca\u0dcf-\u0dd4\u0dd6"
    "\u0dd8-\u0ddf\u0df2-\u0df3\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ecd\u102b-\u103e\u17b6-\u17d2"
)

# These two are whole regexes, for the labels of a domain that has Hebrew or Arabic in it.
RIGHT_TO_LEFT_LABEL = f"[{RIGHT_TO_LEFT}](?:-?[{RIGHT_TO_LEFT}0-9]){{0,19}}"
LABEL_BESIDE_RIGHT_TO_LEFT = "[A-Za-z](?:-?[A-Za-z0-9]){0,19}"
