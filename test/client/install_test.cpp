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

  /// Runs a script with the compiler in its environment, and the source as $1.
  void build(const std::string &script) {
    output_of({"env", "--chdir=" + stage.string(), std::string{"CXX="} + IDEM_COMPILER,
               std::string{"CXXFLAGS="} + IDEM_COMPILER_FLAGS,
               std::string{"LDFLAGS="} + IDEM_LINKER_FLAGS,
               std::string{"PKG_CONFIG_PATH="} + IDEM_LIBPQXX_PKG_CONFIG_PATH, "sh", "-ec", script,
               "sh", std::string{IDEM_SOURCE_DIR} + "/client/examples/payment.cpp"});
  }

  static void expect_working(const std::filesystem::path &program) {
    EXPECT_THAT(output_of({IDEM_SOURCE_DIR "/test/scripts/in-new-database", program}),
                testing::HasSubstr(R"(repeat: {"charge": 1})"));
  }

  const std::filesystem::path stage = idem::test::scratch_path("stage");
};

TEST_F(Installed, BuildsAProgramWithPkgConfig) {
  build("PKG_CONFIG_PATH=opt/idem/" IDEM_INSTALL_LIBDIR R"(/pkgconfig:$PKG_CONFIG_PATH
    "$CXX" $CXXFLAGS $LDFLAGS -std=c++20 "$1" -o payment $(pkg-config --cflags --libs idem))");
  expect_working(stage / "payment");
}

TEST_F(Installed, BuildsAProgramWithCMake) {
  std::ofstream{stage / "CMakeLists.txt"} << R"(
    cmake_minimum_required(VERSION 3.20)
    project(shop CXX)
    find_package(idem 0.1 REQUIRED)
    add_executable(payment ${source})
    target_link_libraries(payment PRIVATE idem::idem))";
  build(IDEM_CMAKE R"( -B build -Dsource="$1" -DCMAKE_PREFIX_PATH="$PWD/opt/idem")");
  build(IDEM_CMAKE " --build build");
  expect_working(stage / "build/payment");
}

}  // namespace
