//go:build linux

package main

// A step is one thing that one program does, in a process of its own.
type step struct {
	Label string `json:"-"`
	// Who is "pyarrow", "polars", "duckdb", "deltalake", "client" for our Python package, or empty for Holonomy.
	Who        string   `json:"who"`
	Do         string   `json:"do"`
	Shape      string   `json:"shape"`
	Source     string   `json:"source"`
	File       string   `json:"file"`
	Columns    []string `json:"columns"`
	Sources    int      `json:"sources"`
	Times      int      `json:"times"`
	GroupRows  int      `json:"group_rows"`
	Threads    int      `json:"threads"`
	Table      string   `json:"table"`
	Where      string   `json:"where"`
	Plaintext  bool     `json:"plaintext"`
	PrimaryKey []string `json:"primary_key"`
	Plugin     string   `json:"plugin"`
	Profile    string   `json:"profile"`
	// Gateway is the scheme of the one to read through, if any.
	Gateway string `json:"gateway"`
}

type measurement struct {
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpu_seconds"`
	PeakKiB    int64   `json:"peak_kib"`
	FileBytes  int64   `json:"file_bytes"`
	Note       string  `json:"note"`
}

// A comparison times each of its steps against the first.
type comparison struct {
	name         string
	setUp, steps []step
}

func write(label, who, shape, file string) step {
	return step{Label: label, Who: who, Do: "write", Shape: shape, Source: shape + ".arrow", File: file, Plaintext: who == "polars"}
}

func writes(shape string) []step {
	return []step{
		write("Holonomy", "", shape, "ours.parquet"),
		write("PyArrow", "pyarrow", shape, "pyarrow.parquet"),
		write("Polars, plaintext, no checks", "polars", shape, "polars.parquet"),
	}
}

func changed(steps []step, change func(*step)) (out []step) {
	for _, s := range steps {
		change(&s)
		out = append(out, s)
	}
	return out
}

// reads has each program read the file that it wrote, or all but Polars the named one.
func reads(name, file string, written ...step) comparison {
	return comparison{name, written, changed(written, func(s *step) {
		if s.Do = "read"; file != "" && s.Who != "polars" {
			s.File = file
		}
	})}
}

func withPrimaryKeys() []step {
	without := write("Holonomy", "", "orders", "ours.parquet")
	number, composite := without, without
	number.Label, number.PrimaryKey = "Holonomy, a number as the key", []string{"id"}
	composite.Label, composite.PrimaryKey = "Holonomy, a number and an e-mail address", []string{"id", "email"}
	return []step{without, number, composite}
}

func comparisons() []comparison {
	const remote = "s3://lake/"
	againstPlaintext := func(dir string) []step {
		plain := write("Holonomy, plaintext", "", "orders", dir+"plain.parquet")
		plain.Plaintext = true
		return []step{plain, write("Holonomy", "", "orders", dir+"ours.parquet")}
	}
	direct := write("Holonomy", "", "orders", remote+"ours.parquet")
	plugin := direct
	plugin.Label, plugin.Plugin = "Holonomy, through a plugin", "aws"
	tenfold := []step{write("Holonomy", "", "orders", "ours.parquet"), write("Holonomy, ten times the rows", "", "orders10", "ten.parquet")}
	small := step{Do: "split", Shape: "small", File: remote + "small/", Columns: []string{"id", "email"}}

	return []comparison{
		{"write 12 columns", nil, writes("orders")},
		{"write wide", nil, writes("wide")},
		{"write nested", nil, writes("nested")},
		{"write from CSV", []step{{Who: "pyarrow", Do: "export", Shape: "orders", File: "orders.csv"}}, changed(writes("orders"), func(s *step) { s.Source = "orders.csv" })},
		{"primary key: write", nil, withPrimaryKeys()},
		reads("read 12 columns", "", writes("orders")...),
		throughTheCommand("read through the command"),
		reads("read PyArrow's file", "pyarrow.parquet", writes("orders")[:2]...),
		reads("read wide", "", writes("wide")...),
		reads("read nested", "", writes("nested")...),
		toCSV("read to CSV"),
		lookups("look up one e-mail address"),
		{"encryption: write to disk", nil, againstPlaintext("")},
		reads("encryption: read from disk", "", againstPlaintext("")...),
		{"encryption: write to S3", nil, againstPlaintext(remote)},
		reads("encryption: read from S3", "", againstPlaintext(remote)...),
		{"2 columns of 1,000 files on S3", []step{small}, changed(writes("small")[:2], func(s *step) { s.Do, s.File, s.Columns = "read", small.File, small.Columns })},
		{"plugin: write to S3", nil, []step{direct, plugin}},
		reads("plugin: read from S3", "", direct, plugin),
		{"python: write", nil, fromPython()},
		reads("python: read", "", fromPython()...),
		{"scale: write", nil, tenfold},
		{"scale: scan", tenfold, changed(tenfold, func(s *step) { s.Do = "scan" })},
		jobs("job: 16 Parquet sources", "regular", ".parquet", 16),
		jobs("job: 16 gzipped CSV sources", "regular", ".csv.gz", 16),
		jobs("job: 16 compressed Arrow sources", "regular", ".arrows", 16),
		jobs("job: 300,000 one-row batches", "single", ".arrow", 1),
		againstDirectory("table: 4 large sources", "orders", 4),
		againstDirectory("table: 4 large sources, partitioned", "orders", 4, "country"),
		againstDirectory("table: 3,000 small sources", "tiny", 3000),
		onePartition("table: plan 1 partition of 10,000 files"),
		encrypts("encrypt: 32 files", plaintextLake{4, 32, 1 << 20}, "lake/", pyarrowInTurn, pyarrowAtOnce, copying),
		encrypts("encrypt: 1 file of 1.2 GB", plaintextLake{5, 1, 4_000_000}, "lake/", pyarrowInTurn, copying),
		encrypts("encrypt: 4 large files on S3", plaintextLake{4, 4, 4_000_000}, remote+"plaintext/"),
		verifies("verify: 10,000 files on S3", remote+"scattered/", 10_000),
		oneClient("gateway: read", "read"),
		oneClient("gateway: scan", "scan"),
		crowds("gateway: 200 clients"),
	}
}
