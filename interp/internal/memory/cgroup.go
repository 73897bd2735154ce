package memory

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// readCgroupLimit returns the lowest memory limit of the process's cgroup and its
// ancestors, in either version of cgroups, or math.MaxInt64. Root is the file system's.
func readCgroupLimit(root fs.FS) int64 {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup") // without these files there are no cgroups
	mounts, _ := fs.ReadFile(root, "proc/self/mountinfo")
	limit := int64(math.MaxInt64)
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // ID, controllers, path
		switch {
		case len(fields) < 3:
		case fields[1] == "":
			limit = min(limit, readLowestLimit(root, findCgroupDirectories(string(mounts), "cgroup2", fields[2]), "memory.max"))
		case hasMemoryController(fields[1]):
			limit = min(limit, readLowestLimit(root, findCgroupDirectories(string(mounts), "cgroup", fields[2]), "memory.limit_in_bytes"))
		}
	}
	return limit
}

func hasMemoryController(list string) bool {
	return slices.Contains(strings.Split(list, ","), "memory")
}

// findCgroupDirectories returns the directories of a cgroup and of its ancestors,
// as far as a mount of the given file system type shows them.
func findCgroupDirectories(mountinfo, fileSystem, cgroup string) (directories []string) {
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		mount, superblock := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(superblock) < 3 || superblock[0] != fileSystem {
			continue
		}
		if fileSystem == "cgroup" && !hasMemoryController(superblock[2]) {
			continue
		}
		mountRoot, mountPoint := strings.TrimSuffix(mount[3], "/"), mount[4]
		below, visible := strings.CutPrefix(cgroup+"/", mountRoot+"/")
		if !visible {
			continue
		}
		for directory := path.Clean("/" + below); directory != "/"; directory = path.Dir(directory) {
			directories = append(directories, path.Join(mountPoint, directory))
		}
		directories = append(directories, mountPoint)
	}
	return directories
}

func readLowestLimit(root fs.FS, directories []string, fileName string) int64 {
	lowest := int64(math.MaxInt64)
	for _, directory := range directories {
		text, _ := fs.ReadFile(root, strings.TrimPrefix(path.Join(directory, fileName), "/")) // the root cgroup has none
		limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err == nil { // not "max"
			lowest = min(lowest, limit)
		}
	}
	return lowest
}
