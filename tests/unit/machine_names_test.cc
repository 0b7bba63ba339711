// What is read from the names of cgroups, of variables and of files.
#include <gtest/gtest.h>

#include "common/sys/environment.h"
#include "tracker/machine/cgroup_paths.h"
#include "tracker/usage/shm_names.h"

namespace shmwarden {
namespace {

using namespace std::string_view_literals;

TEST(CgroupNames, SlurmsJobIsFoundUnderBothVersionsAndOutranksTheEnvironment) {
  constexpr std::string_view kEnvironment = "SLURM_JOB_ID=1\0SLURM_PROCID=3\0"sv;
  for (const char* text : {"0::/system.slice/slurmstepd.scope/job_81/step_0/user/task_3\n",
                           "9:name=systemd:/\n6:freezer:/slurm/uid_1000/job_81/step_0\n0::/\n"}) {
    EXPECT_EQ(PlacementOf(ParseCgroups(text), kEnvironment), (Placement{81, 3}));
    EXPECT_EQ(UnitIn(ParseCgroups(text)), "");
  }
  EXPECT_EQ(PlacementOf({}, kEnvironment), (Placement{1, 3}));
}

TEST(CgroupNames, AContainerOutranksItsUnit) {
  const std::string id = "0123456789ab" + std::string(52, 'f');
  for (const std::string& path :
       {"/system.slice/docker-" + id + ".scope", "/docker/" + id,
        "/kubepods.slice/x.slice/cri-containerd-" + id + ".scope/init.scope"}) {
    EXPECT_EQ(UnitIn({{"", path}}), "container 0123456789ab");
  }
  EXPECT_EQ(UnitIn({{"", "/user.slice/user@1000.service/app.slice/web.service/a"}}), "web.service");
}

TEST(CgroupNames, RootsAndWhatIsOutsideOurNamespaceAreLeftOut) {
  EXPECT_TRUE(ParseCgroups("0::/\n1:cpu:/../job_1\n2:pids:/..\nnonsense\n").empty());
}

TEST(CgroupNames, TheTopmostMatchCounts) {
  EXPECT_EQ(TopmostMatch("job_*", "/slurm/job_1/step_0/job_2"), "/slurm/job_1");
  EXPECT_EQ(TopmostMatch("/slurm/*", "/slurm/job_1/step_0"), "/slurm/job_1");
  EXPECT_EQ(TopmostMatch("uid_*/job_*", "/slurm/uid_7/job_1/step_0"), "/slurm/uid_7/job_1");
  EXPECT_EQ(TopmostMatch("/job_*", "/slurm/job_1"), std::nullopt);
}

TEST(Ranks, TheInnermostLauncherWinsAndNonsenseIsPassedOver) {
  EXPECT_EQ(PlacementIn("SLURM_PROCID=1\0RANK=0\0"sv).rank, 0);
  EXPECT_EQ(PlacementIn("RANK=-1\0LOCAL_RANK=5\0PMI_RANK=2\0SLURM_JOB_ID=x\0"sv),
            (Placement{0, 2}));
}

TEST(NamePatterns, PartsWithDigitsBecomeStarsAndTheRestStaysText) {
  EXPECT_EQ(PatternOf("img_0042.png"), "img_*.png");
  EXPECT_EQ(PatternOf("frame12"), "frame*");
  EXPECT_EQ(PatternOf("psm_abc12345"), "psm_*");
  EXPECT_EQ(PatternOf("[a]*_1"), "\\[a]\\*_*");
  EXPECT_EQ(WidePatternOf("tmpqzkwhcfe"), "tmp*");
  EXPECT_EQ(WidePatternOf("nccl-AbCdEf"), "nccl-*");
}

}  // namespace
}  // namespace shmwarden
