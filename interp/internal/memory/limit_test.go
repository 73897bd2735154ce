package memory

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestReadCgroupLimit(t *testing.T) {
	const (
		unified = "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
		legacy  = "31 23 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n32 23 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
	)
	for _, test := range []struct {
		name, memberships, mounts string
		files                     map[string]string // below /sys/fs/cgroup
		expected                  int64
	}{
		{"no cgroups", "", "", nil, math.MaxInt64},
		{"v2 without a limit", "0::/a\n", unified, map[string]string{"a/memory.max": "max\n"}, math.MaxInt64},
		{"v2 in a namespace", "0::/\n", unified, map[string]string{"memory.max": "1000\n"}, 1000},
		{"v2 with a lower ancestor", "0::/a/b\n", unified, map[string]string{"a/b/memory.max": "2000\n", "a/memory.max": "1000\n", "c/memory.max": "1\n"}, 1000},
		{"v1", "4:memory:/a\n1:cpu:/b\n0::/\n", legacy, map[string]string{
			"memory/a/memory.limit_in_bytes": "3000\n", "memory/memory.limit_in_bytes": "9223372036854771712\n", "cpu/a/memory.limit_in_bytes": "1\n"}, 3000},
		{"v1 mounted at the container's cgroup", "4:memory:/docker/abc\n", "32 23 0:28 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n",
			map[string]string{"memory/memory.limit_in_bytes": "4000\n"}, 4000},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(test.memberships)}, "proc/self/mountinfo": {Data: []byte(test.mounts)}}
		for name, text := range test.files {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text)}
		}
		if limit := readCgroupLimit(root); limit != test.expected {
			t.Errorf("%s: got %d, expected %d", test.name, limit, test.expected)
		}
	}
}

func TestChooseDefaultLimit(t *testing.T) {
	for _, test := range []struct {
		cgroupBytes, physicalBytes int64
		expected                   Limit
	}{
		{1000, 4000, Limit{750, "75% of the cgroup's limit"}},
		{math.MaxInt64, 4000, Limit{3000, "75% of the machine's memory"}},
		{math.MaxInt64, math.MaxInt64, Limit{Bytes: math.MaxInt64}},
	} {
		if limit := chooseDefaultLimit(test.cgroupBytes, test.physicalBytes); limit != test.expected {
			t.Errorf("chooseDefaultLimit(%d, %d): got %v, expected %v", test.cgroupBytes, test.physicalBytes, limit, test.expected)
		}
	}
}
