"""When an output's files are joined. A run's confined processes go by these too."""

# Each file of a dataset costs a sync and a row now, and a link and a footer whenever it is read. So if an output has
# this many, its small ones are joined.
MANY_FILES = 50
SMALL_BYTES = 2**20
# Of one joined file, which is held in memory. A column of one small file takes some room however few its rows.
JOINED_BYTES = 16 * 2**20
LEAST_COLUMN_BYTES = 1024
