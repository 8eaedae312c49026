# Writes the file INPUT as a C string named NAME into OUTPUT.
file(READ "${INPUT}" content HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," content "${content}")
file(WRITE "${OUTPUT}" "const char ${NAME}[] = {${content}0};\n")
