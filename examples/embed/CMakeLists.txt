cmake_minimum_required(VERSION 3.21)
project(hottest LANGUAGES C)

find_package(perflame 0.1 REQUIRED)
add_executable(hottest hottest.c)
target_link_libraries(hottest PRIVATE perflame::perflame)
