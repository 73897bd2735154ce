// Package flink talks to an Apache Flink 2.x cluster through its REST API, and
// holds the Java bridge through which the cluster runs Go workers.
//
// Pipelines never need it: they use engine.CreateRemoteEnvironment.
package flink

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ClusterVariable is the environment variable that names the cluster of engine.GetExecutionEnvironment.
const ClusterVariable = "RUNNEL_CLUSTER"

// A Cluster is known by the "host:port" of its REST endpoint.
type Cluster struct{ Address string }

// CheckAddress says what is wrong with the address of a cluster.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	if n, _ := strconv.Atoi(port); err != nil || host == "" || strings.ContainsAny(host, "/@?# ") || n < 1 || n > 65535 {
		return fmt.Errorf("%q is not the address of a cluster; give a host and a port, as in localhost:8081", address)
	}
	return nil
}

const (
	answerTime = 10 * time.Second // for a first sign of life
	callTime   = 2 * time.Minute
)

// slotTime is how long slots get to come free, as they do just after a job has ended.
var slotTime = 5 * time.Second

// A refusal is an answer of the cluster that is not a success.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

func isRefusal(err error, status int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == status
}

// call sends request, unless it is nil, as JSON and decodes the answer.
func (c Cluster) call(ctx context.Context, method, route string, request, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	var body bytes.Buffer
	if request != nil {
		if err := json.NewEncoder(&body).Encode(request); err != nil {
			return err
		}
	}
	return c.send(ctx, method, route, "application/json", &body, answer)
}

func (c Cluster) send(ctx context.Context, method, route, contentType string, body io.Reader, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.Address+route, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the Flink cluster at %s cannot be reached: %w", c.Address, failed.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	if response.StatusCode/100 != 2 {
		var trouble struct{ Errors []string }
		if json.NewDecoder(response.Body).Decode(&trouble) != nil || len(trouble.Errors) == 0 {
			trouble.Errors = []string{response.Status}
		}
		return &refusal{response.StatusCode, cause(strings.Join(trouble.Errors, "\n"))}
	}
	if answer == nil {
		answer = new(struct{})
	}
	if err := json.NewDecoder(response.Body).Decode(answer); err != nil {
		return &refusal{response.StatusCode, "its answer is not what Flink would send: " + err.Error()}
	}
	return nil
}

var (
	ourMessage  = regexp.MustCompile(`(?s)<runnel>(.*?)</runnel>`)
	javaMessage = regexp.MustCompile(`(?m)^(?:Caused by: )?(?:[\w$.]+(?:Exception|Error|Throwable): )+(.+)$`)
)

// cause picks what matters from a Java stack trace: our own message, or the innermost.
func cause(trace string) string {
	for _, pattern := range []*regexp.Regexp{ourMessage, javaMessage} {
		if found := pattern.FindAllStringSubmatch(trace, -1); found != nil {
			return found[len(found)-1][1]
		}
	}
	line, _, _ := strings.Cut(trace, "\n")
	return line
}

// Check reports why the cluster cannot run a job that takes so many slots.
func (c Cluster) Check(ctx context.Context, slots int) error {
	for deadline := time.Now().Add(slotTime); ; {
		var overview struct {
			Version string `json:"flink-version"`
			Total   int    `json:"slots-total"`
			Free    int    `json:"slots-available"`
		}
		limited, cancel := context.WithTimeout(ctx, answerTime)
		err := c.call(limited, http.MethodGet, "/overview", nil, &overview)
		cancel()
		_, refused := errors.AsType[*refusal](err)
		switch {
		case refused:
			return fmt.Errorf("%s is not the REST endpoint of a running Flink cluster: %w", c.Address, err)
		case err != nil:
			return fmt.Errorf("%w; give the address of its web UI", err)
		case overview.Version == "":
			return fmt.Errorf("%s is not the REST endpoint of a Flink cluster: it states no version", c.Address)
		case !strings.HasPrefix(overview.Version, "2."):
			return fmt.Errorf("the cluster at %s runs Flink %s, but Runnel needs 2.x", c.Address, overview.Version)
		case overview.Free >= slots || c.growsOnDemand(ctx):
			return nil
		case overview.Total < slots || time.Now().After(deadline):
			return fmt.Errorf("the job needs %d task slots, but the cluster at %s has %d free of %d; lower the parallelism, cancel a job or add a TaskManager",
				slots, c.Address, overview.Free, overview.Total)
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// growsOnDemand reports whether the cluster starts TaskManagers as jobs need them.
func (c Cluster) growsOnDemand(ctx context.Context) bool {
	var options []struct{ Key, Value string }
	_ = c.call(ctx, http.MethodGet, "/jobmanager/config", nil, &options) // without an answer, the slots are all there is
	for _, o := range options {
		if o.Key == "execution.target" && (o.Value == "kubernetes-session" || o.Value == "yarn-session") {
			return true
		}
	}
	return false
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Submit starts a job. If ctx ends too late to prevent that, the job is returned all the same.
func (c Cluster) Submit(ctx context.Context, g *Graph, p Program) (_ *Job, err error) {
	var id [16]byte
	rand.Read(id[:])
	o := order{Graph: g, ID: hex.EncodeToString(id[:])}
	if g.Folder != "" {
		if o.States, err = c.states(ctx); err != nil {
			return nil, fmt.Errorf("cannot tell whether the job is running already: %w", err)
		}
	}
	jar, err := c.upload(ctx, o, p)
	if isRefusal(err, http.StatusNotFound) {
		return nil, fmt.Errorf("the cluster at %s takes no jobs through REST; it must be a session cluster with web.submit.enable on", c.Address)
	} else if err != nil {
		return nil, fmt.Errorf("uploading the job: %w", err)
	}
	ctx = context.WithoutCancel(ctx)
	defer c.call(ctx, http.MethodDelete, jar, nil, nil) //nolint:errcheck // the job has its own copy, and runs all the same
	if err := c.call(ctx, http.MethodPost, jar+"/run", map[string]string{"entryClass": "runnel.Main", "jobId": o.ID}, nil); err != nil {
		if _, refused := errors.AsType[*refusal](err); !refused {
			return nil, fmt.Errorf("%w; the job %s may have started there", err, o.ID)
		}
		return nil, fmt.Errorf("the cluster did not start the job: %w", err)
	}
	return &Job{Cluster: c, ID: o.ID}, nil
}

// states returns the state of each job that the cluster remembers, by its ID.
func (c Cluster) states(ctx context.Context) (map[string]string, error) {
	var all struct{ Jobs []struct{ ID, Status string } }
	err := c.call(ctx, http.MethodGet, "/jobs", nil, &all)
	states := map[string]string{}
	for _, job := range all.Jobs {
		states[job.ID] = job.Status
	}
	return states, err
}

// upload returns the route of the jar.
func (c Cluster) upload(ctx context.Context, o order, p Program) (_ string, err error) {
	if o.Platform, err = p.platform(); err != nil {
		return "", err
	}
	body, pipe := io.Pipe()
	defer body.Close() //nolint:errcheck // it cannot fail
	form := multipart.NewWriter(pipe)
	go func() {
		file, err := form.CreateFormFile("jarfile", "runnel.jar")
		if err == nil {
			err = writeJar(file, o, p)
		}
		pipe.CloseWithError(errors.Join(err, form.Close()))
	}()
	var uploaded struct{ Filename string }
	err = c.send(ctx, http.MethodPost, "/jars/upload", form.FormDataContentType(), body, &uploaded)
	return "/jars/" + url.PathEscape(path.Base(uploaded.Filename)), err
}
