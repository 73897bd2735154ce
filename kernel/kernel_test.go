package kernel

import (
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
)

func needsUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix")
	}
}

func TestTransports(t *testing.T) {
	for _, transport := range []string{"tcp", "ipc"} {
		t.Run(transport, func(t *testing.T) {
			if transport == "ipc" {
				needsUnix(t)
			}
			connection := newConnection(t, transport)
			killed := startWith(t, connection, os.Args[0]) // leaves its socket files behind
			killed.check(killed.process.Kill())
			_ = killed.awaitExit()

			for _, restart := range []bool{true, false} {
				c := startWith(t, connection, os.Args[0])
				c.equal(summary(c.run(`fmt.Println("first")`)), "streamstdout:first\n")
				c.equal(c.ask("kernel_info_request", object{}).text("language_info", "name"), "go")
				c.check(c.heartbeat.Send(zmq4.NewMsgString("ping")))
				c.equal(string(must(c.heartbeat.Recv()).Bytes()), "ping")

				c.begin(`fmt.Println("busy"); for {}`)
				c.await("stream", "busy")
				c.send(c.control, "shutdown_request", object{"restart": restart})
				c.equal(c.receive(c.control).text("restart"), fmt.Sprint(restart))
				c.check(c.awaitExit())
			}
		})
	}
}

func TestBadMessagesRunNothing(t *testing.T) {
	c := start(t)
	c.run("n := 0")
	increment := func() (string, [][]byte) { return c.encode("execute_request", object{}, object{"code": "n++"}) }
	id, used := increment()
	c.sendFrames(c.shell, used)
	c.finish(id)

	changed := func(frame int, to string) [][]byte {
		_, frames := increment()
		frames[frame] = []byte(to)
		return frames
	}
	for _, frames := range [][][]byte{
		used, changed(1, ""), changed(1, strings.Repeat("0", 64)), changed(5, `{"code":"n+=2"}`), changed(0, "no delimiter"),
		used[:4], {{}}, c.signed(changed(2, "{")[2:]...), c.signed(changed(2, "{}")[2:]...), c.signed(changed(5, "[]")[2:]...),
	} {
		c.sendFrames(c.shell, frames)
		c.sendFrames(c.control, frames)
	}
	c.contains(c.ask("execute_request", object{"code": 7}).text("evalue"), "execute_request", "string")
	c.equal(c.ask("strange_request", object{}).text("status"), "error")

	greeting := "\xff" + strings.Repeat("\x00", 8) + "\x7f\x03\x00NULL" + strings.Repeat("\x00", 48)
	for _, bytes := range []string{
		strings.Repeat("GET / HTTP/1.1\r\n", 8),
		greeting + "\x06\x00\x00\x01\x00\x00\x00\x00\x00",   // a frame of a terabyte
		greeting + "\x04\x0c\x05READY\x01a\x00\x00\x00\x7f", // a property longer than its frame
	} {
		network, address := c.connection.Address(c.connection.Shell)
		conn := must(net.Dial(network, address))
		c.check(conn.SetDeadline(time.Now().Add(patience)))
		must(io.WriteString(conn, bytes))
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Errorf("still connected after %q", bytes)
		}
		c.check(conn.Close())
	}
	c.equal(summary(c.run("n")), "execute_result:1")
}

func TestExecute(t *testing.T) {
	c := start(t)
	c.equal(summary(c.run(`fmt.Print("a"); fmt.Print("b"); log.SetFlags(0); log.Print("c"); display.Show(1); os.Stdout.WriteString("d"); 2`)),
		"streamstdout:ab|streamstderr:c\n|display_data:1|streamstdout:d|execute_result:2")

	execute := func(content object) (message, []message) {
		return c.finish(c.send(c.shell, "execute_request", content))
	}
	reply, shown := execute(object{"code": `x := 5; fmt.Println(x); x`, "silent": true, "user_expressions": object{"good": "x * 2", "bad": "y"}})
	c.equal(summary(shown)+reply.text("execution_count"), "1")
	c.equal(reply.text("user_expressions", "good", "data", "text/plain"), "10")
	c.contains(reply.text("user_expressions", "bad", "evalue"), "undefined: y")
	reply, shown = execute(object{"code": "x", "store_history": false})
	c.equal(summary(shown)+" "+reply.text("execution_count"), "execute_result:5 1")

	for stop, want := range map[bool]string{true: "aborted", false: "ok"} {
		// The cell fails only once the next one is surely on its way.
		c.run("x = 5")
		failing := c.send(c.shell, "execute_request", object{"code": `fmt.Scanln(); panic("no")`, "stop_on_error": stop, "allow_stdin": true})
		c.receive(c.stdin)
		next := c.begin("x++")
		time.Sleep(4 * quietTime)
		c.send(c.stdin, "input_reply", object{"value": ""})
		reply, shown = c.finish(failing)
		c.contains(reply.text("status")+" "+summary(shown), "error error:", "no")
		reply, _ = c.finish(next)
		c.equal(reply.text("status"), want)
		c.equal(summary(c.run("x == 5")), fmt.Sprint("execute_result:", stop))
	}
}

func TestQuestions(t *testing.T) {
	c := start(t)
	for _, code := range []string{"größe := 1", "6*7", "größe", "6*7"} {
		c.run(code)
	}
	const before = `_ = "😀é"; `
	reply := c.ask("complete_request", object{"code": before + "grö + 1", "cursor_pos": 13})
	c.equal(reply.text("matches")+reply.text("cursor_start")+"-"+reply.text("cursor_end"), "[größe]10-13")
	c.equal(c.ask("complete_request", object{"code": "zzz", "cursor_pos": 99}).text("matches"), "[]")
	c.contains(c.ask("inspect_request", object{"code": before + "strings.Fields", "cursor_pos": 20}).plain(), "func", "Fields")
	c.equal(c.ask("inspect_request", object{"code": "", "cursor_pos": -1}).text("found"), "false")
	c.equal(c.ask("is_complete_request", object{"code": "1"}).text("status"), "complete")
	c.equal(c.ask("is_complete_request", object{"code": "for {\n\tif true {"}).text("indent"), "\t\t")
	c.equal(c.ask("comm_info_request", object{}).text("comms"), "map[]")

	for want, request := range map[string]object{
		"[[1 3 [größe 1]] [1 4 [6*7 42]]]": {"hist_access_type": "tail", "n": 2, "output": true},
		"[[1 2 6*7]]":                      {"hist_access_type": "range", "start": 2, "stop": 3},
		"[[1 4 6*7]]":                      {"hist_access_type": "search", "pattern": "6?*", "unique": true},
	} {
		c.equal(c.ask("history_request", request).text("history"), want)
	}
	c.send(c.shell, "comm_open", object{"comm_id": "widget"})
	c.equal(c.await("comm_close", "").text("comm_id"), "widget")
}

func TestInterruptKeepsVariables(t *testing.T) {
	needsUnix(t)
	c := start(t)
	c.run("kept := 7")
	for _, interrupt := range []func(){
		func() { c.check(c.process.Signal(os.Interrupt)) },
		func() {
			c.send(c.control, "interrupt_request", object{})
			c.equal(c.receive(c.control).text("status"), "ok")
		},
	} {
		for _, stuck := range []string{"for {}", "time.Sleep(time.Hour)", "fmt.Scanln(); kept = 0", "env.FromSequence(1, 1<<60).CollectAsync()"} {
			id := c.begin(`fmt.Println("started"); ` + stuck)
			c.await("stream", "started")
			interrupt()
			reply, _ := c.finish(id)
			c.equal(stuck+" "+reply.text("ename"), stuck+" Interrupted")
			c.equal(summary(c.run("kept")), "execute_result:7")
		}
	}
}

func TestStdin(t *testing.T) {
	c := start(t)
	id := c.begin(`fmt.Print("say: "); all, _ := io.ReadAll(os.Stdin); string(all)`)
	for _, line := range []string{"héllo", "", "\x04"} {
		c.equal(c.receive(c.stdin).parent, id)
		c.send(c.stdin, "input_reply", object{"value": line})
	}
	_, shown := c.finish(id)
	c.equal(summary(shown), `streamstdout:say: |execute_result:"héllo\n\n"`)

	_, shown = c.finish(c.send(c.shell, "execute_request", object{"code": "_, err := fmt.Scan(new(string)); err", "allow_stdin": false}))
	c.equal(summary(shown), "execute_result:EOF")
}

func TestExitsWithItsParent(t *testing.T) {
	needsUnix(t)
	c := startWith(t, newConnection(t, "tcp"), "sh", "-c", `"$0" & wait`, os.Args[0])
	c.begin(`fmt.Println("busy"); for {}`)
	c.await("stream", "busy")
	c.check(c.process.Kill())
	_ = c.awaitExit() // the error is the shell's
}

const feed = `feed := make(chan string, 10)
words := env.FromCollection(feed, engine.Endless())`

func TestBoundedJobLeavesItsLastFrame(t *testing.T) {
	c := start(t)
	shown := c.run(`env.FromSequence(1, 6).Map(func(i int64) int64 { time.Sleep(100 * time.Millisecond); return i }).KeyBy(func(int64) int { return 0 }).Sum(0).CollectAsync()`)
	last := shown[len(shown)-1]
	c.equal(shown[0].Type+" "+last.text("transient", "display_id"), "display_data "+shown[0].text("transient", "display_id"))
	c.contains(last.plain(), "21", "finished")
	c.contains(last.text("data", "text/html"), ">21</td>")

	shown = c.run(feed + "\nfeed <- `a`; feed <- `b`; feed <- `c`\ndisplay.Watch(words).Rows(2)")
	c.contains(shown[len(shown)-1].plain(), "│ b ", "cancelled · 2 rows")
	shown = c.run("display.Watch(words).For(400 * time.Millisecond)")
	c.contains(shown[len(shown)-1].plain(), "cancelled")
}

func TestSavedTableIsWholeOrSaysSo(t *testing.T) {
	c := start(t)
	lastFrame := func(code string) string {
		_, shown := c.finish(c.send(c.shell, "execute_request", object{"code": code, "allow_stdin": false}))
		return shown[len(shown)-1].plain()
	}
	c.contains(lastFrame(`env.AddSource(func(emit func(int)) { for i := range 3 { time.Sleep(200 * time.Millisecond); emit(i) } }, engine.Bounded()).CollectAsync()`), "finished · 3 rows")
	c.contains(lastFrame(`env.FromCollection(make(chan int)).CollectAsync()`), "running", "there may be more results", "engine.Bounded()")
}

func TestEndlessJobMovesBesideOtherCells(t *testing.T) {
	c := start(t)
	c.run(feed)
	runAs := func(cell, code string) (id string, shown []message) {
		id, frames := c.encode("execute_request", object{"cellId": cell}, object{"code": code})
		c.sendFrames(c.shell, frames)
		_, shown = c.finish(id)
		return id, shown
	}
	const table = `words.Map(func(w string) *string { fmt.Println("saw", w); return &w }).CollectAsync()`
	starter, shown := runAs("table", table)
	board := shown[0].text("transient", "display_id")

	busy := c.begin(`feed <- "<b>"; for {}`)
	for printed, updated := false, false; !printed || !updated; {
		switch m := c.receive(c.iopub); {
		case m.Type == "stream":
			printed = true
			c.equal(m.parent+m.plain(), starter+"saw <b>\n")
		case m.Type == "update_display_data" && strings.Contains(m.text("data", "text/html"), "&lt;b&gt;"):
			updated = true
			c.equal(m.parent+m.text("transient", "display_id"), busy+board)
		}
	}
	c.send(c.control, "interrupt_request", object{})
	c.finish(busy)

	if again := c.run(":show"); !slices.ContainsFunc(again, func(m message) bool { return m.Type == "display_data" && m.text("transient", "display_id") == board }) {
		t.Errorf(":show gives %s", summary(again))
	}
	_, shown = runAs("table", table)
	c.contains(summary(shown), "job 1 · cancelled", "job 2 · running")
	c.contains(summary(c.run(":cancel")), "job 2 · cancelled")
}

func TestBackgroundFailureGoesToItsCell(t *testing.T) {
	c := start(t)
	c.run(feed)
	starter := c.begin(`words.Map(strconv.Atoi).CollectAsync()`)
	c.finish(starter)
	c.begin(`feed <- "x"`)
	c.equal(c.await("stream", "invalid syntax").parent, starter)
}

func TestFloodIsBounded(t *testing.T) {
	c := start(t)
	for code, lines := range map[string]int{
		`for i := range 3000 { fmt.Println(strings.Repeat("é", 499), i) }`:            3000,
		`for i := range 1250 { log.Println("x", 2*i); fmt.Println("x", 2*i+1) }`:      2500,
		`for i := range 1500 { display.Show(display.Markdown(fmt.Sprint("x ", i))) }`: 1500,
	} {
		shown := c.run(code + `; "value"`)
		c.equal(summary(shown[len(shown)-1:]), `execute_result:"value"`)
		var sent, size int
		var overflow string
		for _, m := range shown[:len(shown)-1] {
			if m.text("transient") != "" {
				overflow = m.plain()
			} else {
				sent, size = sent+strings.Count(strings.TrimSuffix(m.plain(), "\n"), "\n")+1, size+len(m.plain())
			}
		}
		var leftOut int
		must(fmt.Sscanf(strings.ReplaceAll(overflow, ",", ""), "… too much output: %d lines", &leftOut))
		if sent+leftOut+strings.Count(overflow, "\n") != lines || size > maxText || !strings.HasSuffix(overflow, fmt.Sprint(" ", lines-1)) {
			t.Errorf("%s: %d lines in %d bytes, and then %.200q", code, sent, size, overflow)
		}
	}
}
