#include "src/survey/made.h"

#include "src/base/path.h"
#include "src/os/file.h"
#include "src/survey/repository.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The clock from which file systems take their times. */
#ifdef CLOCK_REALTIME_COARSE
#define FILE_CLOCK CLOCK_REALTIME_COARSE
#else
#define FILE_CLOCK CLOCK_REALTIME
#endif
#define RUNNING UINT64_MAX

static struct job_time {
    uint64_t device, inode; /* of the workspace */
    uint64_t start, end;    /* in the form of a birth time */
} jobs[MADE_JOBS_MAX];
static size_t latest;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

uint64_t made_time_now(void)
{
    struct timespec now;
    clock_gettime(FILE_CLOCK, &now);
    return (uint64_t)now.tv_sec << 32 ^ (uint64_t)now.tv_nsec;
}

uint64_t made_job_begin(const struct facts *facts)
{
    struct job_time job = {.start = made_time_now(), .end = RUNNING};
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        if (fact->origin == ORIGIN_WORKSPACE && fact->role == FACT_WRITABLE) {
            job.device = fact->device;
            job.inode = fact->inode;
        }
        /* The clock is coarse, and a repository that is already protected is not this job's. */
        if (fact->origin == ORIGIN_REPOSITORY && fact->born >= job.start)
            job.start = fact->born + 1;
    }
    uint64_t number = 0;
    pthread_mutex_lock(&lock);
    for (size_t tries = 0; job.inode && !number && tries < MADE_JOBS_MAX; tries++) {
        latest = (latest + 1) % MADE_JOBS_MAX;
        if (jobs[latest].end != RUNNING) {
            jobs[latest] = job;
            number = latest + 1;
        }
    }
    pthread_mutex_unlock(&lock);
    return number;
}

void made_job_end(uint64_t number)
{
    if (!number)
        return;
    pthread_mutex_lock(&lock);
    jobs[number - 1].end = made_time_now();
    pthread_mutex_unlock(&lock);
}

/* Whether it was born during a job, in the survey's workspace, that ended no earlier than `end`. */
static bool born_in_job(const struct survey *survey, uint64_t born, uint64_t end)
{
    bool found = false;
    pthread_mutex_lock(&lock);
    for (const struct job_time *job = jobs; !found && job < jobs + MADE_JOBS_MAX; job++)
        found = job->inode == survey->workspace.inode && job->device == survey->workspace.device &&
                job->start <= born && born <= job->end && job->end >= end;
    pthread_mutex_unlock(&lock);
    return found;
}

/* NULL without a birth time, since an inode number alone can come to name the user's. */
static char *mark_of(const char *state_dir, const char *path)
{
    char identity[RESOLVE_IDENTITY_SIZE];
    struct buf mark = {0};
    if (!state_dir || !resolve_identity(path, identity) || strchr(identity, RESOLVE_NO_BIRTH))
        return NULL;
    buf_printf(&mark, "%s/made/v1-%s", state_dir, identity);
    return buf_take(&mark);
}

void made_record(const char *state_dir, const char *path)
{
    AUTO_FREE char *mark = mark_of(state_dir, path);
    AUTO_FREE char *holder = mark ? path_parent(mark) : NULL;
    /* What cannot be recorded is protected like the user's own. */
    if (!holder || !file_make_directories(holder) || symlink(path, mark) != 0)
        return;
}

bool made_is_recorded(const char *state_dir, const char *path)
{
    struct stat info;
    AUTO_FREE char *mark = mark_of(state_dir, path);
    return mark && lstat(mark, &info) == 0;
}

bool made_is_replaced(const char *state_dir, const char *mark, const char *path)
{
    AUTO_FREE char *present = mark_of(state_dir, path);
    return present && strcmp(path_name(present), path_name(mark)) != 0;
}

static bool is_in_build_directory(const struct survey *survey, const struct found *entry)
{
    const char *state_dir = survey->input->own->state_dir;
    AUTO_FREE char *above = path_parent(entry->path);
    AUTO_FOUND struct found directory = {0};
    struct error err;
    while (above && path_climb(above) && path_below(above, survey->facts->workspace)) {
        if (strv_contains(&survey->named, above) || made_is_recorded(state_dir, above))
            return true;
        if (resolve_path(NULL, NULL, above, &directory, &err) &&
            born_in_job(survey, directory.born, 0)) {
            made_record(state_dir, above);
            return true;
        }
    }
    return false;
}

bool made_repository(const struct survey *survey, const struct found *entry)
{
    const char *state_dir = survey->input->own->state_dir;
    if (!found_is_directory(entry) || !found_is_direct(entry))
        return false;
    if (!survey->input->dry && born_in_job(survey, entry->born, RUNNING) &&
        is_in_build_directory(survey, entry))
        made_record(state_dir, entry->path);
    return made_is_recorded(state_dir, entry->path);
}

bool survey_release_disposable(struct survey *survey)
{
    struct facts *facts = survey->facts;
    size_t kept = 0;
    for (struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        if (fact->role == FACT_SUBSTITUTE && fact->origin == ORIGIN_ENV_FILE &&
            survey_holder(&survey->disposable, fact->path)) {
            free(fact->path);
            free(fact->target);
        } else {
            facts->items[kept++] = *fact;
        }
    }
    facts->count = kept;
    return true;
}
