cmake_minimum_required(VERSION 3.25)
project(from-c LANGUAGES C)

find_package(mlac 0.1 REQUIRED COMPONENTS runtime)

add_executable(decode decode.c)
target_link_libraries(decode PRIVATE mlac::runtime)
