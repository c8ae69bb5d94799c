// The canary's library. It needs what jaxlib needs of a compiler: C++17, and a C++ library to link with.
#include <optional>
#include <string>

#ifdef _WIN32
#define EXPORTED extern "C" __declspec(dllexport)
#else
#define EXPORTED extern "C"
#endif

EXPORTED int canary_clang() {
  std::optional<std::string> major = std::to_string(__clang_major__);
  return std::stoi(*major);
}

EXPORTED const char *canary_cpu_features() {
#if defined(__AVX2__)
  return "avx2";
#elif defined(__AVX__)
  return "avx";
#else
  return "baseline";
#endif
}
