// The whole tracker in this process, one turn at a time, with real clients in forks.
#include "tracker/daemon/daemon.h"

#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include <csignal>

#include "common/base/log.h"
#include "common/sys/settings.h"
#include "libclient/link/client.h"
#include "schema/bounds.h"
#include "tests/unit/checks.h"
#include "tests/unit/fake_host.h"
#include "tests/unit/scratch.h"

namespace shmwarden {
namespace {

class RunningDaemon : public testing::Test {
 protected:
  RunningDaemon() {
    if (!Must(lock_.Take())) throw std::runtime_error("the scope is taken");
    daemon_.emplace(ServeOptions{lock_.place()}, lock_, 100);
  }
  void SetUp() override { ASSERT_TRUE(Succeeded(daemon_->Open())); }

  static StatePlace PlaceIn(const Scratch& scratch) {
    settings::kDir.Set(scratch.Path("state").c_str());
    return StatePlace::OfThisProcess();
  }

  Result<Reply> Ask(Request request) {
    request.id = "1";
    Channel channel = Must(Channel::Connect(lock_.place()));
    SHMWARDEN_TRY(channel.Write(EncodeRequest(request), kNever));
    Result<std::string> line = Error{kTimedOut};
    while (line.Is(ETIMEDOUT)) {
      daemon_->Turn();
      line = channel.ReadLine(SteadyNow());
    }
    return DecodeReply(Must(line));
  }

  // Runs `work` in a fork, which is then killed, and returns when all that it left is reclaimed.
  void InKilledClient(const std::function<bool(Client&)>& work) {
    const pid_t child = fork();
    if (child == 0) {
      Client client;
      if (work(client)) (void)raise(SIGKILL);
      _exit(1);
    }
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) daemon_->Turn();
    EXPECT_TRUE(WIFSIGNALED(status)) << "the client failed";
    EXPECT_TRUE(Succeeded(Ask({op::Sweep{}})));
  }

  op::Register ClaimOf(const std::string& leaf) const {
    const std::string path = scratch_.Write(leaf);
    return {{Kind::kFile, path}, FileOps().Identify(path).identity};
  }

  Scratch scratch_;
  InstanceLock lock_{PlaceIn(scratch_)};
  std::optional<Daemon> daemon_;
};

TEST_F(RunningDaemon, TakesARegisterFromItsJournalToItsUnlink) {
  const op::Register claim = ClaimOf("a");
  InKilledClient([&](Client& client) { return client.Send(claim).ok(); });
  EXPECT_FALSE(Exists(claim.object.name));
  const auto history = ReadHistory(Must(Ask({op::ListHistory{}})).line).rows;
  ASSERT_EQ(history.size(), 1U);
  EXPECT_EQ(history[0].name, claim.object.name);
  EXPECT_TRUE(lock_.dir().journals.List().empty());
}

TEST_F(RunningDaemon, IsStoppedByNoQueryButStop) {
  const op::Register claim = ClaimOf("a");
  for (const Query& query :
       std::vector<Query>{op::Hello{}, op::GetStatus{}, op::ListResources{}, op::ListJobs{},
                          op::ListHistory{}, op::Watch{}, op::Sweep{}, op::Settle{claim.object},
                          op::Clean{claim.object, claim.identity}}) {
    EXPECT_TRUE(Succeeded(Ask({query}))) << query.index();
  }
  EXPECT_TRUE(FailedWith(Ask({op::Reap{MakeJobId(1, 1)}}), kNotFound));
  EXPECT_TRUE(ReadStatus(Must(Ask({op::GetStatus{}})).line).running);
}

TEST_F(RunningDaemon, NeverRemovesItsOwnStateWhateverAJournalSays) {
  const std::string path = lock_.dir().scope.PathOf(state_file::kDatabase);
  const op::Register claim{{Kind::kFile, path}, FileOps().Identify(path).identity};
  EXPECT_TRUE(FailedWith(Ask({claim}), kForbidden, "own state"));
  InKilledClient([&](Client& client) { return client.Send(claim).ok(); });
  EXPECT_TRUE(FileOps().Identify(path).Shows(claim.identity));
}

TEST_F(RunningDaemon, KeepsWhatAClientOwnsOnceOneOfItsChecksHasFailed) {
  const op::Register before = ClaimOf("before");
  const op::Register after = ClaimOf("after");
  InKilledClient([&](Client& client) {
    const op::Forget too_long{{Kind::kFile, std::string(limits::kPathBytes + 1, '/')}};
    return client.Send(before).ok() && client.Send(too_long).Is(ENOTRECOVERABLE) &&
           client.Send(after).Is(ENOTRECOVERABLE);
  });
  EXPECT_TRUE(Exists(before.object.name) && Exists(after.object.name));
  const auto rows = ReadResources(Must(Ask({op::ListResources{}})).line).rows;
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0].state, state::kKept);
}

TEST_F(RunningDaemon, StillHearsAKeepFromAClientWithoutAJournalWhoseTrackingIsOff) {
  const op::Register claim = ClaimOf("a");
  InKilledClient([&](Client& client) {
    settings::kTransport.Set("socket");
    if (!client.Send(claim).ok()) return false;
    client.SwitchOff();
    return !client.Send(op::Unregister{claim.object}).ok();
  });
  EXPECT_TRUE(Exists(claim.object.name));
}

TEST_F(RunningDaemon, EndsAtAFailedCheckAndRemovesNothing) {
  const std::string path = scratch_.Write("a");
  const auto remove_without_an_identity = [&] {
    StopAtFailedChecks();
    SystemObjects objects(lock_.place());
    FakeHost host;
    Core core(host, host);
    Gate(core, objects).Pass({Kind::kFile, path, Identity()}, Grounds::kAskedFor);
  };
  EXPECT_EXIT(remove_without_an_identity(), testing::ExitedWithCode(EX_SOFTWARE), "");
  EXPECT_TRUE(Exists(path));
  EXPECT_NE(ContentOf(lock_.dir().scope.PathOf(state_file::kLog)).find("a check failed at gate.cc"),
            std::string::npos);
}

TEST_F(RunningDaemon, KeepsTwoLogFilesOfBoundedSize) {
  for (int line = 0; line < 5000; ++line) LogInfo(std::string(100, 'x'));
  for (const char* leaf : {state_file::kLog, state_file::kOlderLog}) {
    const uint64_t bytes = lock_.dir().scope.Stat(leaf).value().stx_size;
    EXPECT_TRUE(bytes > 0 && bytes <= 128U << 10) << bytes;
  }
}

}  // namespace
}  // namespace shmwarden
