import numpy as np
import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.genes import find_gene_names, read_genes, read_named_regions
from support.genomes import MemoryGenome

GENOME = MemoryGenome({"chr1": np.zeros(1_000, np.uint8)})


def test_regions_get_distinct_sorted_names_as_text(tmp_path):
    path = tmp_path / "genes.bed"
    path.write_text("1\t100\t200\tNA\n1\t150\t300\t007\n1\t160\t170\tNA\n1\t400\t500\t.\n9\t0\t5\tOTHER\n")
    genes = read_genes(str(path), GENOME, Notes())
    regions = pd.DataFrame({"chrom": "chr1", "start": [450, 160, 300, 160], "end": [451, 165, 400, 165]})
    names = find_gene_names(regions.set_axis([9, 8, 7, 6]), genes)
    assert names.fillna("").to_dict() == {9: "chr1:401-500", 8: "007,NA", 7: "", 6: "007,NA"}
    assert find_gene_names(regions.iloc[[2]], genes).isna().all()
    assert find_gene_names(regions.iloc[:0], genes).empty


def test_names_are_optional_for_viewpoints_but_not_genes(tmp_path):
    path = tmp_path / "regions.bed"
    path.write_text("chr1\t100\t200\n")
    assert read_named_regions(str(path), GENOME, Notes())["name"].tolist() == ["chr1:101-200"]
    with pytest.raises(InputError, match="name in column 4"):
        read_genes(str(path), GENOME, Notes())


@pytest.mark.parametrize(
    "text",
    [
        "chrom,start,end,gene\nchr1,100,200,TP53\n",
        "chr;start;end;Genname\n1;100;200;TP53\n",
        "#bin\tname\tchrom\tstrand\ttxStart\ttxEnd\tcdsStart\tcdsEnd\tname2\n"
        "5\tNM_1\tchr1\t+\t100\t200\t120\t180\tTP53\n",
        "Gene stable ID,Gene start (bp),Gene end (bp),Chromosome/scaffold name,Gene name\n"
        "ENSG1,101,200,1,TP53\n",
        "seqnames start end width strand symbol\nchr1 101 200 100 + TP53\n",
    ],
    ids=["spreadsheet", "translated", "UCSC", "BioMart", "GRanges"],
)
def test_gene_tables_with_headers(write, notes, small_genome, text):
    assert read_genes(write(text), small_genome, notes).to_numpy().tolist() == [["chr1", 100, 200, "TP53"]]


def test_gtf_error_gives_the_conversion(write, notes, small_genome):
    with pytest.raises(InputError, match="GTF or GFF"):
        read_genes(write('chr1\tx\tgene\t101\t200\t.\t+\t.\tgene_name "A";\n'), small_genome, notes)
