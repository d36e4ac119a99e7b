"""Reading users' files. doc/loading.md says what is accepted.

A load has two halves. The first surveys the files into a `plan.manifest`: for COPY the coordinator
only cuts a file into blocks of whole rows; for `mppsim load` the client also finds its layout
(`layout`) and the type and spelling of each column (`survey`, `spellings`). In the second half
each segment reads its share of the manifest (`read`) and converts it to vectors (`convert`).

Arrow cuts all fields. `strict` holds it to PostgreSQL's rules, and `lenient` to a spreadsheet's.
`generated` makes benchmark data in parts, for segments to load like files.
"""
