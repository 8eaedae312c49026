# Builds the library that `record --heap` preloads. It runs inside other people's programs, so it takes none of the
# build's sanitizers, and needs nothing but the C library. A static perflame finds it in the same places.
set(heap_folder ${CMAKE_INSTALL_LIBDIR}/perflame)
file(RELATIVE_PATH bindir_to_heap ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/perflame)
set_property(SOURCE src/record/heap/launch.c PROPERTY COMPILE_DEFINITIONS PERFLAME_BINDIR_TO_HEAP="${bindir_to_heap}")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  return()
endif()

file(GLOB preload_sources CONFIGURE_DEPENDS src/record/heap/preload/*.c)
add_library(perflame-heap MODULE ${preload_sources})
target_include_directories(perflame-heap PRIVATE src)
# Without -fno-builtin, a loop may become a memcpy(). With lazy binding, a sample could enter the dynamic linker.
# Sanitizers find the callers of malloc by frame pointers.
set(preload_options -O2 -fno-builtin -fno-plt -ftls-model=initial-exec -fasynchronous-unwind-tables
                    -fno-omit-frame-pointer -U_FORTIFY_SOURCE)
set_target_properties(perflame-heap PROPERTIES COMPILE_OPTIONS "${warnings};${preload_options}"
                                               LINK_OPTIONS LINKER:-z,now POSITION_INDEPENDENT_CODE ON)
target_link_libraries(perflame-heap PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(perflame perflame-heap)
install(TARGETS perflame-heap DESTINATION ${heap_folder})
