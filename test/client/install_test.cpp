// The installed library builds a program, through pkg-config and through CMake.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "support/support.hpp"

namespace {

using idem::test::output_of;

class Installed : public testing::Test {
 protected:
  /// As a package would be: staged, and then used from another place than its prefix.
  Installed() {
    output_of({"env", "DESTDIR=" + stage.string(), IDEM_CMAKE, "--install", IDEM_LIBRARY_BUILD_DIR,
               "--component", "library", "--prefix", "/opt/idem"});
  }

  void expect_working(const std::filesystem::path &program) {
    EXPECT_THAT(output_of({IDEM_SOURCE_DIR "/test/scripts/in-new-database", program}),
                testing::HasSubstr(R"(repeat: {"charge": 1})"));
  }

  const std::filesystem::path stage = idem::test::scratch_path("stage");
  const std::filesystem::path prefix = stage / "opt/idem";
  const std::string source = IDEM_SOURCE_DIR "/client/examples/payment.cpp";
};

TEST_F(Installed, BuildsAProgramWithPkgConfig) {
  output_of({"sh", "-ec", R"(
    export PKG_CONFIG_PATH="$1${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
    "$2" -std=c++20 "$3" -o "$4" $(pkg-config --cflags --libs idem))",
             "sh", prefix / IDEM_INSTALL_LIBDIR / "pkgconfig", IDEM_COMPILER, source,
             stage / "payment"});
  expect_working(stage / "payment");
}

TEST_F(Installed, BuildsAProgramWithCMake) {
  std::ofstream{stage / "CMakeLists.txt"} << R"(
    cmake_minimum_required(VERSION 3.20)
    project(shop CXX)
    find_package(idem 0.1 REQUIRED)
    add_executable(payment ${source})
    target_link_libraries(payment PRIVATE idem::idem))";
  output_of({IDEM_CMAKE, "-S", stage, "-B", stage / "build", "-Dsource=" + source,
             "-DCMAKE_PREFIX_PATH=" + prefix.string(), "-DCMAKE_CXX_COMPILER=" IDEM_COMPILER});
  output_of({IDEM_CMAKE, "--build", stage / "build"});
  expect_working(stage / "build/payment");
}

}  // namespace
