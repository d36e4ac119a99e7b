"""What SQL values mean, by PostgreSQL's rules.

`literals` and `parsing` read them, `formatting` writes them, `conversion` casts them, and `arrow`
converts them exactly to and from Arrow. `arithmetic`, `calendar` and `text` compute on numbers,
times and strings, and `infinity` has the two times that lie outside the calendar.
"""
