//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// ours takes a step with the library, as the command would.
func ours(ctx context.Context, s step) (m measurement, err error) {
	if s.Do == "generate" {
		return m, generate(s.Shape)
	}
	if s.Do == "print csv" {
		return printCSV(ctx, s)
	}
	if s.Gateway != "" {
		return throughGateway(ctx, s)
	}
	if s.Do == printArrow {
		return timeArrow(ctx, s)
	}
	text, err := os.ReadFile(s.Shape + ".json")
	if err != nil {
		return m, err
	}
	if s.Plaintext {
		text = bytes.ReplaceAll(text, []byte(`"encrypt":true`), []byte(`"encrypt":false`))
	}
	var sought *lookup
	var untimedCPU float64
	if s.Do == "look up" {
		if sought, err = newLookup(s.Shape); err != nil {
			return m, err
		}
		untimedCPU = cpuSeconds()
	}
	if s.Profile != "" {
		f, err := os.Create(s.Profile)
		if err = errors.Join(err, pprof.StartCPUProfile(f)); err != nil {
			return m, err
		}
	}
	start := time.Now()
	rules, err := contract.Parse(text)
	if err != nil {
		return m, err
	}
	rules.PrimaryKey = s.PrimaryKey
	engine, err := holonomy.Open(ctx, holonomy.WithSetting("storage.provider", s.Plugin))
	if err != nil {
		return m, err
	}
	var batches []arrow.RecordBatch
	var planned time.Time
	switch s.Do {
	case "write":
		var result *app.WriteResult
		if result, err = engine.WriteFrom(ctx, app.Source{URI: s.Source}, s.File, app.WriteOptions{Contract: rules}); err == nil {
			m.FileBytes = result.Bytes
		}
	case "land":
		err = land(ctx, engine, rules, s)
	case "job", "load":
		err = runJob(ctx, engine, rules, s)
	case "encrypt":
		err = encryptLake(ctx, engine, rules, s)
	case "scatter":
		err = scatter(ctx, engine, rules, s)
	case "verify lake":
		err = verifyLake(ctx, engine, rules, s)
	case "spoil":
		err = spoilOtherDays(s.File)
	case "plan":
		planned, m.Note, err = planAndRead(ctx, engine, s)
	case "look up":
		m.Note, err = sought.find(ctx, engine, s)
	case "split":
		err = eachBatch(s.Shape, func(i int, batch arrow.RecordBatch) error {
			_, err := engine.Write(ctx, batch, fmt.Sprintf("%s%04d.parquet", s.File, i), app.WriteOptions{Contract: rules})
			return err
		})
	default:
		batches, err = read(ctx, engine, s)
	}
	err = errors.Join(err, engine.Close())
	m.Seconds = time.Since(start).Seconds()
	if s.Do == "plan" {
		m.Seconds = planned.Sub(start).Seconds()
	}
	m.CPUSeconds = cpuSeconds() - untimedCPU
	pprof.StopCPUProfile()
	m.PeakKiB = peakKiB("self")
	if err == nil && s.Do == "read" {
		err = verify(s.Shape, s.Columns, batches)
	}
	if err == nil && s.Table != "" {
		m.Note, err = countCommits(s)
	}
	return m, err
}

// peakKiB leaves out the memory of the process's parent, which rusage would count.
func peakKiB(process string) int64 {
	status, _ := os.ReadFile("/proc/" + process + "/status")
	peak, _ := strconv.ParseInt(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
	return peak
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func read(ctx context.Context, engine *app.Engine, s step) ([]arrow.RecordBatch, error) {
	rows, err := engine.Read(ctx, s.File, app.ReadOptions{Columns: s.Columns})
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return drain(rows, s)
}

// drain keeps every row in memory, as the peers do, unless the step is a scan.
func drain(rows array.RecordReader, s step) (batches []arrow.RecordBatch, err error) {
	var n, sum int64
	for rows.Next() {
		batch := rows.RecordBatch()
		if s.Do == "read" {
			batch.Retain()
			batches = append(batches, batch)
		}
		for _, id := range batch.Column(0).(*array.Int64).Values() {
			n, sum = n+1, sum+id
		}
	}
	if want := shapes[s.Shape].rows; rows.Err() == nil && (n != want || sum != want*(want+1)/2) {
		return nil, errDiffers
	}
	return batches, rows.Err()
}

var errDiffers = errors.New("the rows that were read differ from the input")

func eachBatch(shape string, visit func(i int, batch arrow.RecordBatch) error) error {
	f, err := os.Open(shape + ".arrow")
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	r, err := ipc.NewFileReader(f)
	for i := 0; err == nil && i < r.NumRecords(); i++ {
		var batch arrow.RecordBatch
		if batch, err = r.RecordBatch(i); err == nil {
			err = visit(i, batch)
		}
	}
	return err
}

func verify(shape string, columns []string, got []arrow.RecordBatch) error {
	var used int64 // of got[0]
	return eachBatch(shape, func(_ int, want arrow.RecordBatch) error {
		for done := int64(0); done < want.NumRows(); {
			n := min(want.NumRows()-done, got[0].NumRows()-used)
			if columns == nil && got[0].NumCols() != want.NumCols() || columns != nil && got[0].NumCols() != int64(len(columns)) {
				return errDiffers
			}
			for i, column := range got[0].Columns() {
				original := want.Column(want.Schema().FieldIndices(got[0].ColumnName(i))[0])
				if !sameValues(array.NewSlice(column, used, used+n), array.NewSlice(original, done, done+n)) {
					return errDiffers
				}
			}
			if done, used = done+n, used+n; used == got[0].NumRows() {
				got, used = got[1:], 0
			}
		}
		return nil
	})
}

// sameValues is array.Equal, without its slice for each row of a list.
func sameValues(a, b arrow.Array) bool {
	x, isList := a.(*array.List)
	if !isList {
		return array.Equal(a, b)
	}
	items := func(l *array.List) arrow.Array {
		start, _ := l.ValueOffsets(0)
		_, end := l.ValueOffsets(l.Len() - 1)
		return array.NewSlice(l.ListValues(), start, end)
	}
	y := b.(*array.List)
	for i := range x.Len() {
		xStart, xEnd := x.ValueOffsets(i)
		if yStart, yEnd := y.ValueOffsets(i); xEnd-xStart != yEnd-yStart || x.IsNull(i) != y.IsNull(i) {
			return false
		}
	}
	return array.Equal(items(x), items(y))
}
