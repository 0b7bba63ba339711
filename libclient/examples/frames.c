/* Creates the segment NAME, or attaches to it, and holds it until its input ends. */
#include <inttypes.h>
#include <shmwarden/shmwarden.h>
#include <stdio.h>

int main(int argc, char** argv) {
  shmwarden_object* frames = NULL;
  if (shmwarden_open(SHMWARDEN_SHM, argc > 1 ? argv[1] : "/frames", SHMWARDEN_CREATE_OR_ATTACH,
                     1 << 20, SHMWARDEN_CREATOR, &frames) < 0) {
    (void)fprintf(stderr, "frames: %s\n", shmwarden_last_error());
    return 1;
  }
  printf("%s %s, %" PRIu64 " bytes\n", shmwarden_created(frames) ? "created" : "attached to",
         shmwarden_name(frames), shmwarden_size(frames));
  (void)fflush(stdout);
  while (getchar() != EOF) {
  }
  shmwarden_close(frames);
  return 0;
}
