find_package(nlohmann_json 3.9 REQUIRED)

add_library(mla-safetensors STATIC Files.cpp Safetensors.cpp)
target_include_directories(mla-safetensors PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(mla-safetensors PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
