from django.db import migrations

from translateeval.web.tables import immutable


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_initial")]

    operations = [
        immutable("runs_predictionset"),
        immutable("runs_prediction"),
    ]
