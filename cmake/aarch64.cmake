# A toolchain file for AArch64. Debian's libraries for it may be installed, or unpacked under $AARCH64_ROOT.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
if(DEFINED ENV{AARCH64_ROOT})
  set(CMAKE_PREFIX_PATH $ENV{AARCH64_ROOT}/usr)
  set(CMAKE_C_FLAGS_INIT "-idirafter $ENV{AARCH64_ROOT}/usr/include -idirafter $ENV{AARCH64_ROOT}/usr/include/aarch64-linux-gnu")
endif()
