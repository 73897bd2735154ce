package kernel

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/interp"
	"github.com/runnel-go/runnel/kernel/internal/wire"
)

// Run All sends its cells one by one, and the first may fail before the second
// has come. So a failure is told only once no request has come for quietTime,
// or after maxQuietWait; those that came before that are not run.
const (
	quietTime    = 50 * time.Millisecond
	maxQuietWait = 2 * time.Second
)

type executeRequest struct {
	Code            string
	Silent          bool
	StoreHistory    *bool             `json:"store_history"`
	StopOnError     *bool             `json:"stop_on_error"`
	AllowStdin      bool              `json:"allow_stdin"`
	UserExpressions map[string]string `json:"user_expressions"`
}

func trueByDefault(flag *bool) bool { return flag == nil || *flag }

func (k *kernel) execute(request *wire.Message, content executeRequest) (object, error) {
	var metadata struct{ CellID string }
	if err := json.Unmarshal(request.Metadata, &metadata); err != nil {
		return nil, err
	}
	ctx := k.interruptible(true)
	stored := !content.Silent && trueByDefault(content.StoreHistory)
	if stored {
		k.history = append(k.history, entry{code: content.Code})
	}
	count := len(k.history)
	out := newOutput(k, request, count, content)
	if !content.Silent {
		k.latest.Store(request)
	}
	out.publish("execute_input", object{"code": content.Code, "execution_count": count})

	cell := interp.Cell{Source: content.Code, Output: out, ID: metadata.CellID, Unrecorded: !stored}
	if stored {
		cell.Number = count
	}
	err := k.session.Run(ctx, cell)
	expressions := object{}
	if err == nil {
		for _, name := range slices.Sorted(maps.Keys(content.UserExpressions)) {
			expressions[name] = k.evaluate(ctx, out, content.UserExpressions[name])
		}
	}
	out.flush()
	if stored {
		k.history[count-1].result = out.result
	}
	if err == nil {
		return object{"execution_count": count, "user_expressions": expressions, "payload": []object{}}, nil
	}

	if !content.Silent && trueByDefault(content.StopOnError) {
		k.doomQueued()
	}
	reply := failure(err)
	out.publish("error", reply)
	reply["status"], reply["execution_count"] = "error", count
	return reply, nil
}

func (k *kernel) doomQueued() {
	for limit := time.After(maxQuietWait); ; {
		select {
		case request := <-k.server.Shell:
			k.doomed = append(k.doomed, request)
		case <-time.After(quietTime):
			return
		case <-limit:
			return
		}
	}
}

func (k *kernel) abort(*wire.Message) (object, error) {
	return object{"status": "aborted", "execution_count": len(k.history)}, nil
}

// evaluate answers one of a request's user_expressions.
func (k *kernel) evaluate(ctx context.Context, out *output, code string) object {
	value := &expressionOutput{output: out, view: display.Text("")}
	if err := k.session.Run(ctx, interp.Cell{Source: code, Output: value, Unrecorded: true}); err != nil {
		reply := failure(err)
		reply["status"] = "error"
		return reply
	}
	return object{"status": "ok", "data": bundle(value.view), "metadata": object{}}
}

// An expressionOutput keeps a value for the reply, instead of showing it.
type expressionOutput struct {
	*output
	view display.View
}

func (e *expressionOutput) Show(view display.View) {
	if _, aside := view.(interp.Aside); aside {
		e.output.Show(view)
	} else {
		e.view = view
	}
}

// failure describes an error. Front ends show only the traceback, so that has all of it.
func failure(err error) object {
	name := "Error"
	if errors.Is(err, interp.ErrInterrupted) {
		name = "Interrupted"
	}
	lines := display.Text(err.Error()).Lines(display.Layout{})
	return object{"ename": name, "evalue": strings.TrimSpace(lines[0]), "traceback": lines}
}
