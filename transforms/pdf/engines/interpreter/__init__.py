"""A content stream interpreter. `tokenizer`, `cmaps`, `content` and `lines` are compiled by Cython."""
