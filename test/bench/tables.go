//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app"
)

// Each source of the large table has rows for every day, and so adds a file to every partition.
const (
	days           = 100
	sourcesInTable = 100
	chosenDay      = 42
	// planPeakKiB is the memory that a read of one partition may not reach.
	planPeakKiB = 256 << 10
)

// againstDirectory runs the same job into a directory and into a table.
func againstDirectory(name, shape string, sources int, partitionBy ...string) comparison {
	dir := fmt.Sprint("landing-", shape, len(partitionBy), "/")
	land := step{Do: "land", Shape: shape, Source: dir, File: "first.arrow", Sources: sources}
	directory := step{
		Label: "Holonomy, into a directory", Do: "job", Shape: shape, Source: dir, File: "lake/",
		Sources: sources, Columns: partitionBy,
	}
	table := directory
	table.Label = "Holonomy, into a table"
	table.Table = "delta"
	return comparison{name, []step{land}, []step{directory, table}}
}

// onePartition loads a table in ten runs, so that its log has a checkpoint.
func onePartition(name string) comparison {
	const runs = 10
	c := comparison{name: name}
	for run := range runs {
		land := step{
			Do: "land", Shape: "daily", Source: fmt.Sprint("landing-daily", run, "/"), File: "first.arrow",
			Sources: sourcesInTable / runs,
		}
		load := land
		load.Do = "load"
		load.File = "large/"
		load.Table = "delta"
		load.Columns = []string{"day"}
		c.setUp = append(c.setUp, land, load)
	}
	plan := step{Do: "plan", Shape: "daily", File: "large/", Where: fmt.Sprint("day = ", chosenDay)}
	c.setUp = append(c.setUp, step{Do: "spoil", Shape: plan.Shape, File: plan.File})
	theirs, ours := plan, plan
	theirs.Label = "deltalake"
	theirs.Who = "deltalake"
	theirs.Sources = sourcesInTable
	ours.Label = "Holonomy"
	c.steps = []step{theirs, ours}
	return c
}

// spoilOtherDays empties every file outside the chosen partition, so that a read which opens one fails.
func spoilOtherDays(table string) error {
	files, err := filepath.Glob(table + "day=*/*.parquet")
	if err != nil {
		return err
	}
	if len(files) != days*sourcesInTable {
		return fmt.Errorf("the table has %d files", len(files))
	}
	for _, name := range files {
		if filepath.Base(filepath.Dir(name)) == fmt.Sprint("day=", chosenDay) {
			continue
		}
		if err := os.Truncate(name, 0); err != nil {
			return err
		}
	}
	return nil
}

// planAndRead returns the time at which the read was planned. It goes on to read the rows, for their memory.
func planAndRead(ctx context.Context, engine *app.Engine, s step) (planned time.Time, note string, err error) {
	rows, err := engine.Read(ctx, s.File, app.ReadOptions{Where: s.Where})
	if err != nil {
		return planned, "", err
	}
	defer rows.Release()
	planned = time.Now()
	var missing int64
	for rows.Next() {
		missing -= rows.RecordBatch().NumRows()
	}
	if rows.Err() != nil {
		return planned, "", rows.Err()
	}
	err = eachBatch(s.Shape, func(_ int, batch arrow.RecordBatch) error {
		for _, day := range batch.Column(1).(*array.Int32).Values() {
			if day == chosenDay {
				missing += sourcesInTable
			}
		}
		return nil
	})
	if err == nil && missing != 0 {
		err = errDiffers
	}
	return planned, fmt.Sprint(rows.Stats().Files, " files"), err
}

// countCommits fails if many sources had a commit for every ten or fewer.
func countCommits(s step) (note string, err error) {
	commits, err := filepath.Glob(s.File + "_delta_log/*.json")
	if err != nil {
		return "", err
	}
	if len(commits) == 0 || (s.Sources >= 1000 && len(commits) >= s.Sources/10) {
		return "", fmt.Errorf("%d sources made %d commits", s.Sources, len(commits))
	}
	return fmt.Sprint(len(commits), " commits"), nil
}
