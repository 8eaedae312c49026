# Compiles the BPF program with clang and adds it to `assets`. Without it, the recorder stops threads instead.
find_program(bpf_compiler clang)
find_path(bpf_headers bpf/libbpf.h)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR PERFLAME_STATIC)
  return()
elseif(NOT bpf_compiler OR NOT bpf_headers)
  message(WARNING "Building without BPF, which needs clang and libbpf's headers")
  return()
endif()

set(bpf_source ${CMAKE_SOURCE_DIR}/src/record/perf_event/capture.bpf.c)
file(GLOB bpf_includes src/runtime/cpython/*.h src/runtime/go/*.h src/runtime/process_key.h src/record/perf_event/other_stack.h)
add_custom_command(
  OUTPUT capture_bpf.c
  COMMAND ${bpf_compiler} -target bpf -O2 -g -ffreestanding ${warnings} -I${CMAKE_SOURCE_DIR}/src -idirafter ${bpf_headers}
          -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -c ${bpf_source} -o capture.bpf.o
  COMMAND ${CMAKE_COMMAND} -DINPUT=capture.bpf.o -DNAME=capture_bpf -DOUTPUT=capture_bpf.c
          -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${bpf_source} ${bpf_includes} cmake/embed.cmake
  COMMAND_EXPAND_LISTS VERBATIM)
list(APPEND assets capture_bpf.c)
set_property(SOURCE src/record/perf_event/bpf_capture.c PROPERTY COMPILE_DEFINITIONS PERFLAME_BPF)
