"""A Python reimplementation of the algorithms of Boilerpipe 1.2.0 (Christian Kohlschütter, Apache-2.0)."""
