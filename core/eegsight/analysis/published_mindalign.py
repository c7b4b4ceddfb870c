"""MindAlign's figures as its authors state them in their text, in percent."""

TOP = ("Top-1, %", "Top-5, %")
# Title, the columns, and the rows. A range spans the ten participants.
MINDALIGN_TABLES: dict[str, tuple[str, tuple[str, ...], list[tuple[str, ...]]]] = {
    "methods": (
        "MindAlign paper: 200-way picture retrieval",
        ("Method", "Data", "Protocol", *TOP),
        [
            ("MindAlign", "THINGS-EEG2", "within", "54.1", "83.4"),
            ("MCRL", "THINGS-EEG2", "within", "22 to 42", "51 to 74"),
            ("ATM-S", "THINGS-EEG2", "within", "18 to 37", "44 to 72"),
            ("NICE++", "THINGS-EEG2", "within", "14 to 23", "39 to 60"),
            ("NICE", "THINGS-EEG2", "within", "12 to 20", "27 to 50"),
            ("MindAlign", "THINGS-EEG2", "across", "7.8 to 23.8", "29.5 to 51.5"),
            ("MindAlign", "THINGS-MEG", "within", "25.3", "53.9"),
            ("MindAlign", "THINGS-MEG", "across", "2.9", "12.4"),
        ],
    ),
    "text": (
        "MindAlign paper: the text loss, within participants on THINGS-EEG2",
        ("Text α", "Captions by", "Gallery", *TOP),
        [
            ("0", "none", "pictures", "52.80", "–"),
            ("0.1", "Qwen2-VL", "pictures", "54.05", "–"),
            ("0.1", "LLaVA-1.5", "pictures", "53.02", "–"),
            ("0.3", "Qwen2-VL", "pictures", "53.18", "–"),
            ("0.5", "Qwen2-VL", "pictures", "49.93", "–"),
            ("0.1", "–", "captions", "8.4", "26.4"),
            ("0.7", "–", "captions", "11.8", "32.2"),
        ],
    ),
}
