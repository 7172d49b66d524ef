from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


class Traces:
    """A host's tracer provider, and what has reached its exporter."""

    def __init__(self, **options):
        self._exporter = InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False, **options)
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.tracer = self.provider.get_tracer("host")

    @property
    def spans(self):
        return self._exporter.get_finished_spans()

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def lineages(self):
        """Each span's name under its ancestors'. All are in one trace, and no id is used twice."""
        by_id = {span.context.span_id: span for span in self.spans}
        assert len(by_id) == len(self.spans)
        assert len({span.context.trace_id for span in self.spans}) == 1

        def lineage(span):
            above = lineage(by_id[span.parent.span_id]) + " > " if span.parent else ""
            return above + span.name

        return sorted(map(lineage, self.spans))
