cmake_minimum_required(VERSION 3.25)
project(custom-opt LANGUAGES C CXX)

find_package(mlac 0.1 REQUIRED COMPONENTS compiler)

add_executable(custom-opt custom-opt.cpp)
target_link_libraries(custom-opt PRIVATE mlac::compiler)
