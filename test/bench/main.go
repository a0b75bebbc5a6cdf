//go:build linux

// Command bench compares Holonomy with PyArrow, Polars and deltalake. Start it with test/bench/run.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/holonomy-go/holonomy/test/internal/proxy"
	"github.com/holonomy-go/holonomy/test/internal/seaweed"
)

//go:embed peers.py
var peers string

var (
	only    = flag.String("run", "", "run the comparisons whose names match this `regexp`")
	rounds  = flag.Int("rounds", 5, "how many times each program runs")
	parent  = flag.String("dir", "", "where to put 12 GB of files (default: the temporary directory)")
	profile = flag.String("profile", "", "write a CPU profile of Holonomy's last step to this absolute `path`")
	one     = flag.String("step", "", "take one step, given as `JSON`, in this process")

	deltaPython = flag.String("deltalake-python", "python", "the `program` that can import deltalake")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	run := compareAll
	if *one != "" {
		run = takeOne
	}
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func takeOne(ctx context.Context) error {
	var s step
	if err := json.Unmarshal([]byte(*one), &s); err != nil {
		return err
	}
	m, err := ours(ctx, s)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(m)
}

// A bench is the directory and the servers that the steps share.
type bench struct {
	dir       string
	generated map[string]bool
	server    *seaweed.Server
	proxy     *proxy.Proxy
}

func compareAll(ctx context.Context) (err error) {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	b := &bench{generated: map[string]bool{}}
	if b.dir, err = os.MkdirTemp(*parent, "holonomy-bench"); err != nil {
		return err
	}
	defer func() {
		if _ = os.RemoveAll(b.dir); b.server != nil {
			b.proxy.Close()
			_ = b.server.Stop()
		}
	}()
	fmt.Printf("%s, %d cores, medians of %d rounds\n\n", runtime.Version(), runtime.GOMAXPROCS(0), *rounds)
	fmt.Println("| Work | Program | Seconds | Time against the first | CPU seconds | Peak MiB | File MB | Note |")
	fmt.Println("| --- | --- | --- | --- | --- | --- | --- | --- |")
	for _, c := range comparisons() {
		if wanted.MatchString(c.name) {
			if err := b.compare(ctx, c); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	return nil
}

func (b *bench) compare(ctx context.Context, c comparison) error {
	for _, s := range c.setUp {
		if _, err := b.take(ctx, s); err != nil {
			return err
		}
	}
	runs := make([][]measurement, len(c.steps))
	for round := range *rounds {
		for turn := range c.steps {
			i := (round + turn) % len(c.steps) // so that none always goes first
			s := c.steps[i]
			s.Profile = *profile
			m, err := b.measure(ctx, s)
			if err != nil {
				return err
			}
			runs[i] = append(runs[i], m)
		}
	}
	for i, s := range c.steps {
		median := func(of func(m, first measurement) float64) float64 {
			values := make([]float64, *rounds)
			for round := range values {
				values[round] = of(runs[i][round], runs[0][round])
			}
			slices.Sort(values)
			return (values[(*rounds-1)/2] + values[*rounds/2]) / 2
		}
		size := ""
		if s.Do == "write" {
			size = fmt.Sprint(runs[i][0].FileBytes / 1e6)
		}
		fmt.Printf("| %s | %s | %.2f | %.2f | %.2f | %.0f | %s | %s |\n", c.name, s.Label,
			median(func(m, _ measurement) float64 { return m.Seconds }),
			median(func(m, first measurement) float64 { return m.Seconds / first.Seconds }),
			median(func(m, _ measurement) float64 { return m.CPUSeconds }),
			median(func(m, _ measurement) float64 { return float64(m.PeakKiB) / 1024 }), size, runs[i][0].Note)
		c.name = ""
	}
	return nil
}

// measure takes a step, and checks what it made and what it cost.
func (b *bench) measure(ctx context.Context, s step) (m measurement, err error) {
	withPyArrow := func(do string) error {
		untimed := s
		untimed.Who, untimed.Do = "pyarrow", do
		_, err := b.take(ctx, untimed)
		return err
	}
	if s.Do == "encrypt" || s.Do == "copy" {
		if err := withPyArrow("restore lake"); err != nil {
			return m, err
		}
	}
	m, err = b.take(ctx, s)
	switch {
	case err != nil:
	case tookTooMuchMemory(s, m):
		err = fmt.Errorf("%s took %d MiB", s.Label, m.PeakKiB>>10)
	case s.Do == "write", s.Do == "encrypt":
		err = withPyArrow("verify")
	case s.Do == "print csv":
		err = withPyArrow("verify csv")
	case s.Do == "verify lake":
		m.Note, err = countRequests(b.proxy.Take(), s.Sources)
	}
	return m, err
}

func tookTooMuchMemory(s step, m measurement) bool {
	if s.Do == "encrypt" && s.Who == "" {
		return m.PeakKiB >= encryptPeakKiB
	}
	if s.Do == "plan" && s.Who == "" {
		return m.PeakKiB >= planPeakKiB
	}
	if s.Gateway != "" {
		return m.PeakKiB >= gatewayPeakKiB
	}
	return s.Do == "job" && m.PeakKiB >= jobPeakKiB
}

// take runs a step with the default settings, whatever the user has configured.
func (b *bench) take(ctx context.Context, s step) (m measurement, err error) {
	if !b.generated[s.Shape] {
		b.generated[s.Shape] = true
		if _, err := b.take(ctx, step{Do: "generate", Shape: s.Shape}); err != nil {
			return m, err
		}
	}
	text, _ := json.Marshal(s) // strings always encode
	command := exec.CommandContext(ctx, "bench", "-step", string(text))
	if s.Who != "" {
		python := "python"
		if s.Who == "deltalake" {
			python = *deltaPython
		}
		command = exec.CommandContext(ctx, python, "-I", "-c", peers, string(text))
	}
	if s.Who == "client" {
		command = exec.CommandContext(ctx, "python", "-I", "-c", clientScript, string(text), *clientSource)
	}
	command.Dir, command.Stderr = b.dir, os.Stderr
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir, "HOLONOMY_KMS_PROVIDER=local"}
	if strings.HasPrefix(s.File, "s3://") {
		if b.server == nil {
			if b.server, err = seaweed.Start("lake"); err != nil {
				return m, err
			}
			b.proxy = proxy.New(b.server.Address)
			b.proxy.SetDelay(20 * time.Millisecond)
		}
		b.proxy.Take()
		command.Env = append(command.Env, "AWS_ENDPOINT_URL="+b.proxy.URL,
			"AWS_ACCESS_KEY_ID=k", "AWS_SECRET_ACCESS_KEY=s", "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true")
	}
	// No step is to pay for the files of the one before, or pass for them.
	if s.Do == "write" || s.Do == "job" || s.Do == "print csv" {
		_ = os.RemoveAll(filepath.Join(b.dir, s.File)) // it may be absent, or remote
	}
	syscall.Sync()
	output, err := command.Output()
	if err == nil {
		err = json.Unmarshal(output, &m)
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", text, err)
	}
	return m, nil
}
