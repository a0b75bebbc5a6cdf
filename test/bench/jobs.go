//go:build linux

package main

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/csv"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// jobPeakKiB is the memory that no job may reach.
const jobPeakKiB = 1 << 20

// jobs measures sources that take far more room in memory than they do in store.
func jobs(name, shape, extension string, sources int) comparison {
	dir := "landing-" + shape + extension + "/"
	land := step{Do: "land", Shape: shape, Source: dir, File: "first" + extension, Sources: sources}
	job := step{Label: "Holonomy", Do: "job", Shape: shape, Source: land.Source, File: "lake/", Sources: sources}
	partitioned := job
	partitioned.Label = "Holonomy, partitioned"
	partitioned.Columns = []string{"country"}
	return comparison{name, []step{land}, []step{job, partitioned}}
}

// land makes a job's sources, which are all alike, in the format of the step's file.
func land(ctx context.Context, engine *app.Engine, rules *contract.Contract, s step) (err error) {
	first := s.Source + s.File
	if err := os.MkdirAll(s.Source, 0o700); err != nil {
		return err
	}
	switch filepath.Ext(first) {
	case ".parquet":
		opts := app.WriteOptions{Contract: rules, Compression: "zstd"}
		_, err = engine.WriteFrom(ctx, app.Source{URI: s.Shape + ".arrow"}, first, opts)
	case ".arrow":
		err = os.Link(s.Shape+".arrow", first)
	default:
		err = compress(s.Shape, first)
	}
	for i := 1; i < s.Sources && err == nil; i++ {
		err = os.Link(first, fmt.Sprint(s.Source, i, s.File))
	}
	return err
}

// compress writes a shape as gzipped CSV, or else as Arrow with Zstandard.
func compress(shape, name string) error {
	f, err := os.Create(name)
	if err != nil {
		return err
	}
	var out io.Closer
	var write func(arrow.RecordBatch) error
	err = eachBatch(shape, func(i int, rows arrow.RecordBatch) error {
		switch {
		case i > 0:
		case strings.HasSuffix(name, ".gz"):
			zipped := gzip.NewWriter(f)
			text := csv.NewWriter(zipped, rows.Schema(), csv.WithHeader(true))
			out = zipped
			write = func(rows arrow.RecordBatch) error { return errors.Join(text.Write(rows), text.Flush()) }
		default:
			stream := ipc.NewWriter(f, ipc.WithSchema(rows.Schema()), ipc.WithZstd())
			out = stream
			write = stream.Write
		}
		return write(rows)
	})
	if err == nil {
		err = out.Close()
	}
	return errors.Join(err, f.Close())
}

func runJob(ctx context.Context, engine *app.Engine, rules *contract.Contract, s step) error {
	job := batch.Job{Name: s.Shape, Source: s.Source, Target: s.File, Contract: rules, PartitionBy: s.Columns}
	job.Table = s.Table
	report, err := batch.Run(ctx, engine, []batch.Job{job}, batch.Options{})
	if err != nil {
		return err
	}
	var totals batch.Totals
	for _, outcome := range report.Sources {
		totals.Add(outcome)
	}
	if totals.RowsWritten != int64(s.Sources)*shapes[s.Shape].rows {
		return errDiffers
	}
	return nil
}
