//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/test/internal/proxy"
)

const (
	// encryptPeakKiB is the memory that encrypt may not reach, whatever the size of a file.
	encryptPeakKiB = 256 << 10
	// namesInAListing is how many objects S3 lists in one answer.
	namesInAListing = 1000
)

// A plaintextLake is the 12 columns, so many times over, as PyArrow writes them.
type plaintextLake struct{ times, files, groupRows int }

// encrypts has each program encrypt a new copy of the lake at a location, in place.
func encrypts(name string, lake plaintextLake, at string, rivals ...step) comparison {
	ours := step{
		Label: "Holonomy", Do: "encrypt", Shape: "orders", Source: "plaintext/", File: at,
		Times: lake.times, Sources: lake.files, GroupRows: lake.groupRows,
	}
	export := ours
	export.Who = "pyarrow"
	export.Do = "export lake"
	export.File = ours.Source
	c := comparison{name, []step{export}, []step{ours}}
	for _, rival := range rivals {
		theirs := ours
		theirs.Who = "pyarrow"
		theirs.Label = rival.Label
		theirs.Do = rival.Do
		theirs.Threads = rival.Threads
		c.steps = append(c.steps, theirs)
	}
	return c
}

var (
	pyarrowInTurn = step{Label: "PyArrow", Do: "encrypt", Threads: 1}
	pyarrowAtOnce = step{Label: "PyArrow, a file on each core", Do: "encrypt"}
	copying       = step{Label: "Copying and syncing, with no encryption", Do: "copy", Threads: 1}
)

func encryptLake(ctx context.Context, engine *app.Engine, rules *contract.Contract, s step) error {
	report, err := engine.Encrypt(ctx, s.File, app.EncryptOptions{Contract: rules})
	if err == nil && len(report.Rewritten) != s.Sources {
		return fmt.Errorf("%d files were encrypted", len(report.Rewritten))
	}
	return err
}

func verifies(name, at string, files int) comparison {
	scatter := step{Do: "scatter", Shape: "tiny", File: at, Sources: files}
	ours := scatter
	ours.Label = "Holonomy"
	ours.Do = "verify lake"
	return comparison{name, []step{scatter}, []step{ours}}
}

// scatter writes a shape that has one batch to many files, in partitions.
func scatter(ctx context.Context, engine *app.Engine, rules *contract.Contract, s step) error {
	return eachBatch(s.Shape, func(_ int, batch arrow.RecordBatch) error {
		writes, ctx := errgroup.WithContext(ctx)
		writes.SetLimit(32)
		for i := range s.Sources {
			writes.Go(func() error {
				name := fmt.Sprintf("%sday=%d/%d.parquet", s.File, i%days, i)
				_, err := engine.Write(ctx, batch, name, app.WriteOptions{Contract: rules})
				return err
			})
		}
		return writes.Wait()
	})
}

func verifyLake(ctx context.Context, engine *app.Engine, rules *contract.Contract, s step) error {
	report, err := engine.Verify(ctx, s.File, app.VerifyOptions{Contract: rules})
	if err == nil && report.Files != s.Sources {
		return fmt.Errorf("%d files were verified", report.Files)
	}
	return err
}

// countRequests fails unless there was one for each file, besides those of one listing.
func countRequests(seen proxy.Tally, files int) (note string, err error) {
	reads, pages := len(seen.Of(http.MethodGet)), len(seen.Of("list"))
	note = fmt.Sprintf("%d requests, of which %d list", len(seen.Requests), pages)
	if reads != files || pages > files/namesInAListing+1 || reads+pages != len(seen.Requests) {
		return "", fmt.Errorf("%d files took %s", files, note)
	}
	return note, nil
}
