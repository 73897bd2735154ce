package workload

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// GetExpected returns what a job writes to its result file at parallelism 1, computed without the engine.
// It returns nil for a job that the clock makes unrepeatable. isOrdered says that the order is defined.
func GetExpected(tb testing.TB, job Job, s Setting) (values []int64, isOrdered bool) {
	setting = s
	all := slices.Collect(produce)
	family, variant, _ := strings.Cut(job.Name, ".")
	switch family {
	case "Filter":
		return getValues(slices.DeleteFunc(all, isOdd)), true
	case "Sum", "Process", "MaxBy":
		return getRolling(all, family, variant), true
	case "Timers":
		grain := map[string]int64{"shared": 1000, "each": 1}[variant]
		return make([]int64, len(groupByWindow(all, grain, grain))), true
	case "Tumbling", "Tiny", "Sliding", "Session", "Count", "SlidingCount", "Evictor", "Trigger":
		return getWindowResults(all, family, variant), false
	case "ProcessingTime":
		return nil, false
	case "Join", "CoGroup", "IntervalJoin":
		return getJoinResults(all, family), false
	case "Partition":
		return map[string][]int64{"slice": {all[0].Value}, "iterator": getValues(all), "Reduce": {sumValues(all)}}[variant], true
	case "Sort":
		slices.SortStableFunc(all, func(a, b event) int {
			if variant == "string" {
				return cmp.Compare(names[a.Key], names[b.Key])
			}
			return cmp.Compare(a.Value, b.Value)
		})
		return getValues(all), true
	case "Source":
		return getSourceResults(tb, all, variant, s), !strings.HasPrefix(variant, "Kafka")
	}
	return getValues(all), false
}

// GetExpectedLines returns the text that a job which ends in Print or a connector's sink writes.
func GetExpectedLines(tb testing.TB, job Job, s Setting) []string {
	format := map[string]string{"Sink.CSV": "csv", "Sink.JSON": "jsonl", "Sink.Kafka": "jsonl"}[job.Name]
	if format != "" {
		return strings.Fields(string(orderFile(tb, format, s)))
	}
	setting = s
	var lines []string
	for e := range produce {
		lines = append(lines, fmt.Sprint(toOrder(e)))
	}
	return lines
}

func isOdd(e event) bool { return e.Value%2 == 1 }

func getValues(events []event) (values []int64) {
	for _, e := range events {
		values = append(values, e.Value)
	}
	return values
}

func sumValues(events []event) (total int64) {
	for _, e := range events {
		total += e.Value
	}
	return total
}

func getRolling(all []event, family, variant string) (values []int64) {
	state := map[int64]int64{}
	for _, e := range all {
		key := e.Key
		if variant == "skewed" {
			key = 10_000 / (key + 1)
		}
		if family == "MaxBy" {
			state[key] = max(state[key], e.Value)
		} else {
			state[key] += e.Value
		}
		values = append(values, state[key])
	}
	return values
}

// groupByWindow returns the events of each key and sliding window.
func groupByWindow(all []event, size, slide int64) (groups [][]event) {
	indexes := map[pair]int{}
	for _, e := range all {
		for start := e.Time / slide * slide; start > e.Time-size; start -= slide {
			window := pair{e.Key, start}
			if _, ok := indexes[window]; !ok {
				indexes[window], groups = len(groups), append(groups, nil)
			}
			groups[indexes[window]] = append(groups[indexes[window]], e)
		}
	}
	return groups
}

// listFirings returns the content of a window each time that it fires.
func listFirings(all []event, family, variant string) (firings [][]event) {
	const forever = 1 << 40
	switch {
	case variant == "all":
		all = slices.Clone(all)
		for i := range all {
			all[i].Key = 0
		}
		return groupByWindow(all, 1000, 1000)
	case family == "Tiny":
		return groupByWindow(all, 10, 10)
	case family == "Sliding":
		return groupByWindow(all, 5000, 1000)
	case family == "Tumbling" || family == "Evictor":
		return groupByWindow(all, 1000, 1000)
	case family == "Trigger":
		for _, window := range groupByWindow(all, 1000, 1000) {
			firings = append(firings, listTriggerFirings(all, window, variant)...)
		}
		return firings
	}
	for _, events := range groupByWindow(all, forever, forever) {
		for start, end := 0, 1; end <= len(events); end++ {
			switch {
			case family == "Session" && (end == len(events) || events[end].Time > events[end-1].Time+200), family == "Count" && end%10 == 0:
				firings, start = append(firings, events[start:end]), end
			case family == "SlidingCount" && end%2 == 0:
				firings = append(firings, events[max(0, end-10):end])
			}
		}
	}
	return firings
}

func listTriggerFirings(all, window []event, variant string) (firings [][]event) {
	if variant == "continuous" {
		for due := window[0].Time/200*200 + 200; due%1000 != 0; due += 200 {
			// The watermark passes due just after the first later event, which is in the window by then.
			later := slices.IndexFunc(all, func(e event) bool { return e.Time > due })
			firings = append(firings, slices.DeleteFunc(slices.Clone(window), func(e event) bool { return e.Time > due && e != all[later] }))
		}
		return append(firings, window)
	}
	var total int64
	for i, e := range window {
		total += e.Value % 10
		if variant == "count" && i%3 == 2 || variant == "custom" && total >= 15 {
			firings, total = append(firings, window[:i+1]), 0
		}
	}
	return firings
}

func getWindowResults(all []event, family, variant string) (values []int64) {
	for _, events := range listFirings(all, family, variant) {
		switch last := events[len(events)-1]; {
		case variant == "Process":
			values = append(values, events[0].Value)
		case variant == "wide":
			values = append(values, slices.Max(getValues(events)))
		case family != "Evictor":
			values = append(values, sumValues(events))
		case variant == "count":
			values = append(values, sumValues(events[max(0, len(events)-5):]))
		case variant == "time":
			values = append(values, events[slices.IndexFunc(events, func(e event) bool { return e.Time > last.Time-500 })].Value)
		case len(events) > 1:
			values = append(values, sumValues(events)-events[len(events)/2].Value)
		}
	}
	return values
}

func getJoinResults(all []event, family string) (values []int64) {
	if family == "CoGroup" {
		for _, events := range groupByWindow(all, 1000, 1000) {
			values = append(values, int64(len(events)))
		}
		return values
	}
	for _, left := range all {
		for _, right := range all {
			switch {
			case left.Key != right.Key || isOdd(left) || !isOdd(right):
			case family == "Join" && left.Time/1000 == right.Time/1000:
				values = append(values, left.Value+right.Value)
			case family == "IntervalJoin" && max(left.Time-right.Time, right.Time-left.Time) <= 100:
				values = append(values, left.Value)
			}
		}
	}
	return values
}

func getSourceResults(tb testing.TB, all []event, variant string, s Setting) (values []int64) {
	format := "csv"
	switch variant {
	case "slice":
		return make([]int64, len(all))
	case "function", "iterator", "channel":
		return getValues(all)
	case "CSV", "JSON", "KafkaJSON":
		for _, e := range all {
			values = append(values, toOrder(e).Items)
		}
		return values
	case "Kafka":
		format = "jsonl"
	}
	for line := range bytes.Lines(orderFile(tb, format, s)) {
		values = append(values, int64(len(line)-1))
	}
	return values
}
