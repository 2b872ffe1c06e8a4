// Tests a copy of ./dev, with stubs for the package manager, CMake and the built program.

#include "command_runner.h"

namespace hashring::test {
namespace {

class DevScriptTest : public testing::Test {
 protected:
  DevScriptTest() {
    std::filesystem::create_directories(root_ / "build/release/bin");
    std::filesystem::copy(HASHRING_SOURCE_DIR "/dev", root_.get_path());
    write_stub("build/release/bin/hashring", R"(echo "${HASHRING_CONFIG##*/}" "$@")");
    write_stub("dpkg-query",
               R"(case " $MISSING_PACKAGES " in *" $3 "*) exit 1; esac; echo installed)");
    write_stub("sudo", R"(exec "$@")");
    write_stub("apt-get", R"(echo "apt-get $*")");
    // The stub fails if two instances run concurrently.
    write_stub("cmake", R"([ "$1" != --version ] || exec echo cmake version 4.10.0
                           mkdir "$0.busy" && sleep 0.1 && rmdir "$0.busy")");
  }

  void write_stub(const std::string& path, const std::string& script) const {
    std::filesystem::permissions(root_.write_file(path, "#!/bin/sh\n" + script + "\n"),
                                 std::filesystem::perms::owner_all);
  }

  /// The stub of dpkg-query reports the space-separated `missing_packages` as not installed.
  ProcessOptions make_dev_options(const StringList& arguments,
                                  const std::string& missing_packages = "") const {
    return {.command = StringList{root_ / "dev"} + arguments,
            .environment = {"PATH=" + root_.get_path().string() + ":/usr/bin:/bin",
                            "PRESET=", "MISSING_PACKAGES=" + missing_packages}};
  }

  TempDirectory root_;
};

TEST_F(DevScriptTest, InstallsOnlyMissingPackagesThatSubcommandNeeds) {
  const ProcessResult result =
      run_process(make_dev_options({"run"}, "libpoco-dev libfmt-dev chromium"));
  EXPECT_THAT(result.stderr_text, HasSubstr("dev: installing libpoco-dev libfmt-dev\n"));
  EXPECT_THAT(result.stderr_text,
              ContainsRegex("apt-get install [^\n]*[0-9] libpoco-dev libfmt-dev\n"));
  EXPECT_EQ(result.stdout_text, "demo.toml run\n");
  EXPECT_EQ(run_process(make_dev_options({"run"}, "chromium")).stderr_text, "");
}

TEST_F(DevScriptTest, RejectsOldCMakeBeforeInstallingPackages) {
  write_stub("cmake", "echo cmake version 3.25.1");
  EXPECT_EQ(expect_error_line(run_process(make_dev_options({"run"}, "libpoco-dev")), exit_failure),
            "dev: hashring needs CMake 4.4 or later, and PATH has 3.25.1\n");
}

TEST_F(DevScriptTest, SerializesBuildsOfConcurrentRuns) {
  Process first_run(make_dev_options({"run", "--store", "redis://x"}));
  Process second_run(make_dev_options({"run", "print"}));
  EXPECT_EQ(first_run.wait_for_exit(), 0) << first_run.read_stderr();
  EXPECT_EQ(second_run.wait_for_exit(), 0) << second_run.read_stderr();
  EXPECT_EQ(first_run.read_stdout(), "demo.toml run --store redis://x\n");
  EXPECT_EQ(second_run.read_stdout(), "demo.toml print\n");
}

}  // namespace
}  // namespace hashring::test
