package kernel

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/kernel/internal/wire"
)

// historySession numbers the only session that the history knows.
const historySession = 1

// A history holds the cells that have been run, by their number less one.
type history []entry

type entry struct{ code, result string }

type historyRequest struct {
	Access               string `json:"hist_access_type"`
	Output, Unique       bool
	Session, Start, Stop int
	N                    *int
	Pattern              string
}

var globToRegexp = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func (h *history) answer(_ *wire.Message, q historyRequest) (object, error) {
	wanted := func(int, string) bool { return true }
	switch q.Access {
	case "tail":
	case "range":
		q.N = nil
		wanted = func(number int, _ string) bool {
			return (q.Session == 0 || q.Session == historySession) && q.Start <= number && (q.Stop == 0 || number < q.Stop)
		}
	case "search":
		pattern, err := regexp.Compile("(?s)^" + globToRegexp.Replace(regexp.QuoteMeta(cmp.Or(q.Pattern, "*"))) + "$")
		if err != nil {
			return nil, err
		}
		wanted = func(_ int, code string) bool { return pattern.MatchString(code) }
	default:
		return nil, fmt.Errorf("hist_access_type is %q, not tail, range or search", q.Access)
	}

	found, seen := [][]any{}, map[string]bool{}
	for i, e := range slices.Backward(*h) {
		if q.N != nil && len(found) >= *q.N || !wanted(i+1, e.code) || q.Unique && seen[e.code] {
			continue
		}
		seen[e.code] = true
		row := []any{historySession, i + 1, e.code}
		if q.Output {
			row[2] = []string{e.code, e.result}
		}
		found = append(found, row)
	}
	slices.Reverse(found)
	return object{"history": found}, nil
}
