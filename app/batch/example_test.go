package batch_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/adapters/audit"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

var countrySchema = arrow.NewSchema([]arrow.Field{{Name: "country", Type: arrow.BinaryTypes.String}}, nil)

// queryCountries stands for a database or an API.
func queryCountries(context.Context) (array.RecordReader, error) {
	answer := `{"country": "de"} {"country": "test"} {"country": "fr"}`
	return array.NewJSONReader(strings.NewReader(answer), countrySchema, array.WithChunk(1000)), nil
}

// tidyCountries drops the test rows, and puts the others in capitals.
func tidyCountries(_ context.Context, rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	tidy := array.NewRecordBuilder(memory.DefaultAllocator, countrySchema)
	defer tidy.Release()
	countries := rows.Column(0).(*array.String)
	for i := range countries.Len() {
		if country := countries.Value(i); country != "test" {
			tidy.Field(0).(*array.StringBuilder).Append(strings.ToUpper(country))
		}
	}
	return tidy.NewRecordBatch(), nil
}

// A job takes its rows from Go code, and changes them before they are checked.
func ExampleRun_feedAndTransform() {
	engine, err := app.New(app.Config{
		Stores: map[string]ports.ObjectStore{"file": file.New()},
		Audit:  audit.NewStream(io.Discard),
	})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = engine.Close() }()
	lake, err := os.MkdirTemp("", "lake")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(lake) }()
	rules, err := contract.Parse([]byte(
		`{"name": "visits", "columns": [{"name": "country", "type": "string", "regex": "^[A-Z]{2}$"}]}`))
	if err != nil {
		log.Panic(err)
	}

	job := batch.Job{
		Name: "visits", Target: lake, Contract: rules,
		Feeds:     []app.Feed{{Name: "visits/2026-03-01", Version: "1", Open: queryCountries}},
		Transform: tidyCountries,
	}
	for range 2 {
		report, err := batch.Run(context.Background(), engine, []batch.Job{job}, batch.Options{})
		if err != nil {
			log.Panic(err)
		}
		o := report.Sources[0]
		fmt.Printf("%s %s: %d read, %d dropped, %d written\n",
			o.Status, o.Source, o.RowsRead, o.RowsDropped, o.RowsWritten)
	}
	// Output:
	// loaded feed://go/visits/2026-03-01: 3 read, 1 dropped, 2 written
	// skipped feed://go/visits/2026-03-01: 3 read, 1 dropped, 2 written
}
