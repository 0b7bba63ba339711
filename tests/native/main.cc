#include <thread>

#include "tests/native/scope.h"

namespace {

class OwnTracker : public testing::Environment {
  void SetUp() override { setenv("SHMWARDEN_DIR", (ScratchDirectory() + "/state").c_str(), 1); }

  void TearDown() override {
    for (const shmwarden::Resource& left : shmwarden::Resources()) ADD_FAILURE() << left.name;
    shmwarden::Query(R"({"op":"stop"})");
    const std::filesystem::directory_iterator scope(ScratchDirectory() + "/state");
    while (!exists(scope->path() / "clean-exit")) std::this_thread::yield();
    std::filesystem::remove_all(ScratchDirectory());
  }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::AddGlobalTestEnvironment(new OwnTracker);
  return RUN_ALL_TESTS();
}
