# Compiles the BPF programs with clang and adds them to `assets`. Without them, the recorder stops threads instead.
find_program(bpf_compiler clang)
find_path(bpf_headers bpf/libbpf.h)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR PERFLAME_STATIC)
  return()
elseif(NOT bpf_compiler OR NOT bpf_headers)
  message(WARNING "Building without BPF, which needs clang and libbpf's headers")
  return()
endif()

# Embeds FOLDER/NAME.bpf.c as NAME_bpf, for the source file `loader`. Further arguments are patterns of its headers.
function(add_bpf_program folder name loader)
  set(source ${CMAKE_SOURCE_DIR}/${folder}/${name}.bpf.c)
  file(GLOB includes ${ARGN})
  add_custom_command(
    OUTPUT ${name}_bpf.c
    COMMAND ${bpf_compiler} -target bpf -O2 -g -ffreestanding ${warnings} -I${CMAKE_SOURCE_DIR}/src -idirafter ${bpf_headers}
            -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -c ${source} -o ${name}.bpf.o
    COMMAND ${CMAKE_COMMAND} -DINPUT=${name}.bpf.o -DNAME=${name}_bpf -DOUTPUT=${name}_bpf.c
            -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${source} ${includes} src/record/bpf_map.h cmake/embed.cmake
    COMMAND_EXPAND_LISTS VERBATIM)
  set(assets ${assets} ${name}_bpf.c PARENT_SCOPE)
  set_property(SOURCE ${folder}/${loader} PROPERTY COMPILE_DEFINITIONS PERFLAME_BPF)
endfunction()

set_property(SOURCE src/record/libbpf.c src/record/perf_event/bpf_loader.c PROPERTY COMPILE_DEFINITIONS PERFLAME_BPF)
add_bpf_program(src/record/perf_event capture bpf_capture.c src/runtime/cpython/*.h src/runtime/go/*.h
                src/runtime/process_key.h src/record/perf_event/other_stack.h src/record/perf_event/stack_delta.h)
add_bpf_program(src/record/trace probe probe_program.c src/record/trace/probe_protocol.h)
add_bpf_program(src/record/heap allocator probes.c src/record/heap/*protocol.h)
