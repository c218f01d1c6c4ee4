# The wire.
core_sources += files(
)

# Typed messages.
core_sources += files(
)
