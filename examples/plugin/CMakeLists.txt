cmake_minimum_required(VERSION 3.25)
project(soft-cap LANGUAGES C CXX)

find_package(mlac 0.1 REQUIRED COMPONENTS compiler)

add_library(soft-cap MODULE SoftCap.cpp)
target_link_libraries(soft-cap PRIVATE mlac::plugin)
